import * as vscode from "vscode";
import { LanguageClient, Position, Range } from "vscode-languageclient/node";

/** The answer to `wavec/assembly`. */
interface Listing {
  function: string;
  resources: string;
  stale: boolean;
  lines: { text: string; range: Range | null }[];
}

const PANE = vscode.Uri.parse("wavec-assembly:assembly.s");
const HEADING_LINES = 1;

/** A read-only document with the code of the function at the cursor. Each side marks the other's lines. */
export class AssemblyPane implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange: vscode.Event<vscode.Uri> = this.changed.event;
  private readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightBackground"),
  });
  private source?: { uri: string; position: Position };
  private listing: Listing | null = null;

  constructor(private readonly client: LanguageClient) {}

  register(context: vscode.ExtensionContext): void {
    context.subscriptions.push(
      this.changed,
      this.mark,
      vscode.workspace.registerTextDocumentContentProvider(PANE.scheme, this),
      vscode.commands.registerCommand("wavec.showAssembly", this.show, this),
      vscode.window.onDidChangeTextEditorSelection((event) => this.follow(event.textEditor)),
      vscode.workspace.onDidChangeTextDocument((event) => {
        if (event.document.uri.scheme === PANE.scheme) this.markAssembly();
      }),
      this.client.onNotification("wavec/compiled", () => this.refresh()),
    );
  }

  provideTextDocumentContent(): string {
    if (!this.listing) return "; There is no code for this function.\n";
    const heading = `; ${this.listing.resources}${this.listing.stale ? " (before the last edit)" : ""}`;
    return [heading, ...this.listing.lines.map((line) => line.text)].join("\n");
  }

  /** A code lens passes its kernel's place. */
  private async show(uri?: string, position?: Position): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    await vscode.window.showTextDocument(PANE, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
    if (uri && position) {
      this.source = { uri, position };
      await this.refresh();
    } else if (editor) {
      await this.follow(editor);
    }
  }

  private editorOf(uri: string | undefined): vscode.TextEditor | undefined {
    return vscode.window.visibleTextEditors.find((editor) => editor.document.uri.toString() === uri);
  }

  private async follow(editor: vscode.TextEditor): Promise<void> {
    const { line, character } = editor.selection.active;
    if (editor.document.uri.scheme === PANE.scheme) {
      const range = this.listing?.lines[line - HEADING_LINES]?.range;
      this.markLines(this.editorOf(this.source?.uri), range ? [range.start.line] : []);
    } else if (editor.document.languageId === "llvm") {
      editor.setDecorations(this.mark, []);
      this.source = { uri: editor.document.uri.toString(), position: { line, character } };
      await this.refresh();
    }
  }

  private async refresh(): Promise<void> {
    const source = this.source;
    if (!source || !this.editorOf(PANE.toString())) return;
    const params = { textDocument: { uri: source.uri }, position: source.position };
    // The request fails if the document has been closed.
    const listing = await this.client.sendRequest<Listing | null>("wavec/assembly", params).catch(() => null);
    if (source !== this.source) return;
    this.listing = listing;
    this.changed.fire(PANE);
    this.markAssembly();
  }

  private markAssembly(): void {
    const cursor = this.source?.position.line ?? -1;
    const lines = (this.listing?.lines ?? []).flatMap(({ range }, index) =>
      range && range.start.line <= cursor && cursor <= range.end.line ? [index + HEADING_LINES] : [],
    );
    this.markLines(this.editorOf(PANE.toString()), lines);
  }

  private markLines(editor: vscode.TextEditor | undefined, lines: number[]): void {
    const ranges = lines.map((line) => new vscode.Range(line, 0, line, 0));
    editor?.setDecorations(this.mark, ranges);
    if (ranges.length > 0) editor?.revealRange(ranges[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }
}
