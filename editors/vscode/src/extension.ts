import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { AssemblyPane } from "./assembly";

let client: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const settings = vscode.workspace.getConfiguration("wavec");
  client = new LanguageClient(
    "wavec",
    { command: settings.get("path", "wavec"), args: ["lsp"] },
    {
      documentSelector: [{ language: "llvm" }],
      initializationOptions: { mcpu: settings.get("mcpu"), wave: settings.get("wave") },
      synchronize: { configurationSection: "wavec" },
    },
  );
  new AssemblyPane(client).register(context);
  await client.start();
}

export async function deactivate(): Promise<void> {
  await client?.stop();
}
