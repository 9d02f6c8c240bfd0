use std::time::Duration;

use expect_test::expect;
use lsp_server::{Connection, Message, Notification, Request, ResponseError};
use serde_json::{Value, json};

const URI: &str = "file:///k.ll";
const KERNEL: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %tid = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %tid
  br i1 %done, label %exit, label %loop
exit:
  %last = mul i32 %next, %n
  store i32 %last, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
";

/// An editor with one open document.
struct Editor {
    connection: Connection,
    text: String,
    version: i32,
    notifications: Vec<Notification>,
}

impl Editor {
    fn open(text: &str) -> Editor {
        Editor::open_with(text, json!({ "capabilities": {} }))
    }

    fn open_with(text: &str, initialize: Value) -> Editor {
        let (connection, server) = Connection::memory();
        std::thread::spawn(move || super::serve(server, None));
        let mut editor = Editor { connection, text: text.to_owned(), version: 0, notifications: Vec::new() };
        editor.try_request("initialize", initialize).unwrap();
        editor.notify("initialized", json!({}));
        let document = json!({ "uri": URI, "languageId": "llvm", "version": 0, "text": text });
        editor.notify("textDocument/didOpen", json!({ "textDocument": document }));
        editor
    }

    fn notify(&self, method: &str, params: Value) {
        self.connection.sender.send(Notification::new(method.to_owned(), params).into()).unwrap();
    }

    fn receive(&self) -> Message {
        self.connection.receiver.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    fn try_request(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.connection.sender.send(Request::new(1.into(), method.to_owned(), params).into()).unwrap();
        loop {
            match self.receive() {
                Message::Response(response) => return response.response_result,
                Message::Notification(notification) => self.notifications.push(notification),
                Message::Request(_) => {}
            }
        }
    }

    /// The position of the `|` in `place`, where the text has the rest of it.
    fn position(&self, place: &str) -> Value {
        let before =
            &self.text[..self.text.find(&place.replace('|', "")).unwrap() + place.find('|').unwrap()];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        json!({ "line": before.matches('\n').count(), "character": column })
    }

    fn try_ask(&mut self, method: &str, place: &str, mut params: Value) -> Result<Value, ResponseError> {
        params["textDocument"] = json!({ "uri": URI });
        params["position"] = self.position(place);
        self.try_request(method, params)
    }

    fn ask(&mut self, method: &str, place: &str) -> Value {
        let range = json!({ "start": self.position(place), "end": { "line": 999, "character": 0 } });
        let params = json!({ "range": range, "positions": [range["start"]], "context": { "includeDeclaration": true } });
        self.try_ask(&format!("textDocument/{method}"), place, params).unwrap()
    }

    /// Without the machine code, which comes when it is ready.
    fn hover(&mut self, place: &str) -> String {
        let text = self.ask("hover", place)["contents"]["value"].as_str().unwrap().to_owned();
        text.split("\n\nOn gfx").next().unwrap().split("\n\nIt has no machine").next().unwrap().to_owned()
            + "\n"
    }

    fn replace(&mut self, old: &str, new: &str) {
        let range =
            json!({ "start": self.position(&format!("|{old}")), "end": self.position(&format!("{old}|")) });
        (self.text, self.version) = (self.text.replacen(old, new, 1), self.version + 1);
        let (document, change) =
            (json!({ "uri": URI, "version": self.version }), json!({ "range": range, "text": new }));
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [change] }),
        );
    }

    /// The last diagnostics for the present text, once `method` has been sent for it.
    fn diagnostics_at(&mut self, method: &str) -> String {
        let is =
            |sent: &Notification, method, version| sent.method == method && sent.params["version"] == version;
        while !self.notifications.iter().any(|sent| is(sent, method, self.version)) {
            if let Message::Notification(notification) = self.receive() {
                self.notifications.push(notification);
            }
        }
        let published =
            self.notifications.iter().rfind(|sent| is(sent, "textDocument/publishDiagnostics", self.version));
        let line =
            |found: &Value| format!("{} {}\n", span(&found["range"]), found["message"].as_str().unwrap());
        each(&published.unwrap().params["diagnostics"], line).concat()
    }
}

fn each(list: &Value, show: impl Fn(&Value) -> String) -> Vec<String> {
    list.as_array().unwrap().iter().map(show).collect()
}

fn span(range: &Value) -> String {
    format!("{}:{}-{}", range["start"]["line"], range["start"]["character"], range["end"]["character"])
}

fn spans(list: &Value) -> String {
    each(list, |entry| span(&entry["range"])).join(" ")
}

fn labels(list: &Value) -> String {
    each(list, |entry| entry["label"].as_str().unwrap().to_owned()).join(" ")
}

#[test]
fn hovers_tell_why() {
    let mut editor = Editor::open(KERNEL);
    expect![[r#"
        ```llvm
        i32 %next
        ```

        **Uniform**: all active lanes have the same value.
    "#]]
    .assert_eq(&editor.hover("%ne|xt = "));
    expect![[r#"
        ```llvm
        i32 %next
        ```

        Uniform in its loop, but **temporally divergent** here: lanes leave the loop at different times.

        - [line 9](file:///k.ll#L9): the branch of `%loop` uses `%done`
        - [line 8](file:///k.ll#L8): `%done` uses `%tid`
        - [line 3](file:///k.ll#L3): `%tid` gives each lane its own result: `%tid = call i32 @llvm.amdgcn.workitem.id.x()`
    "#]].assert_eq(&editor.hover("mul i32 %next|"));
    expect![[r#"
        **Divergent branch**. All lanes meet again at `%exit`.

        - [line 9](file:///k.ll#L9): the branch of `%loop` uses `%done`
        - [line 8](file:///k.ll#L8): `%done` uses `%tid`
        - [line 3](file:///k.ll#L3): `%tid` gives each lane its own result: `%tid = call i32 @llvm.amdgcn.workitem.id.x()`
    "#]].assert_eq(&editor.hover("|br i1"));
    expect![[r#"
        Block `%loop`: its immediate dominator is `%entry`.

        It heads a loop: depth 1, trip count unknown. Lanes leave it at different times.
    "#]]
    .assert_eq(&editor.hover("|loop:"));
    expect![[r#"
        ```llvm
        declare i32 @llvm.amdgcn.workitem.id.x()
        ```

        The intrinsic `llvm.amdgcn.workitem.id.x`. Each lane gets its own result.
    "#]]
    .assert_eq(&editor.hover("@llvm|"));
    editor.replace("%next, %tid", "%next, 8");
    expect![[r#"
        Block `%loop`: its immediate dominator is `%entry`.

        It heads a loop: depth 1, trip count 8.
    "#]]
    .assert_eq(&editor.hover("label %lo|op"));
}

#[test]
fn names_cannot_inject_markup() {
    let mut editor = Editor::open("define i8 @f(i8 %\"`<b>```\") {\n  ret i8 %\"`<b>```\"\n}");
    expect![[r#"
        ````llvm
        i8 %"`<b>```"
        ````

        **Divergent**

        - [line 1](file:///k.ll#L1): ```` %"`<b>```" ```` is a parameter that each lane passes for itself, since it lacks `inreg`: ```` i8 %"`<b>```" ````
    "#]].assert_eq(&editor.hover("ret i8 |%"));
}

#[test]
fn a_half_typed_function_has_diagnostics_types_and_completions() {
    let mut editor = Editor::open(KERNEL);
    editor.replace("add i32 %i, 1", "add i32 %tdi, %");
    expect![[r#"
        6:24-25 expected a value, found `%`
    "#]]
    .assert_eq(&editor.diagnostics_at("textDocument/publishDiagnostics"));
    expect![[r#"
        ```llvm
        i32 %tid
        ```

        The function has errors, so it is not analysed.
    "#]]
    .assert_eq(&editor.hover("%t|id"));
    expect!["%i %tid %n %out"].assert_eq(&labels(&editor.ask("completion", "%tdi, %|")["items"]));
    expect!["%entry %loop %exit"].assert_eq(&labels(&editor.ask("completion", "br label %|")["items"]));
    editor.replace("add i32 %tdi, %", "call i32 @llvm.amdgcn.mbcnt.lo(i32 1, ");
    expect!["@llvm.amdgcn.mbcnt.hi @llvm.amdgcn.mbcnt.lo"]
        .assert_eq(&labels(&editor.ask("completion", "amdgcn.mbc|")["items"]));
    expect![[r#"{"activeParameter":1,"activeSignature":0,"signatures":[{"label":"i32 @llvm.amdgcn.mbcnt.lo(i32, i32)","parameters":[{"label":[26,29]},{"label":[31,34]}]}]}"#]].assert_eq(&editor.ask("signatureHelp", "(i32 1, |").to_string());
    editor.replace("call i32 @llvm.amdgcn.mbcnt.lo(i32 1, ", "add i32 %i, 2");
    assert_eq!(editor.diagnostics_at("wavec/compiled"), "");
}

#[test]
fn navigation() {
    let mut editor = Editor::open(KERNEL);
    expect!["9:0-5"].assert_eq(&span(&editor.ask("definition", "label %e|xit")["range"]));
    expect!["2:18-44 14:12-38"].assert_eq(&spans(&editor.ask("references", "@l|lvm")));
    expect!["5:32-37 6:2-7 7:22-27 10:18-23"].assert_eq(&spans(&editor.ask("documentHighlight", "%n|ext")));
    expect!["1:0-16 4:0-39 9:0-10"]
        .assert_eq(&spans(&editor.ask("documentSymbol", "|define")[0]["children"]));
    expect![[r#"[{"endLine":13,"startLine":0},{"endLine":3,"startLine":1},{"endLine":8,"startLine":4},{"endLine":12,"startLine":9}]"#]].assert_eq(&editor.ask("foldingRange", "|define").to_string());
    expect!["6:2-23"].assert_eq(&span(&editor.ask("selectionRange", "%i, |1")[0]["parent"]["range"]));
}

#[test]
fn rename_keeps_the_meaning() {
    let mut editor =
        Editor::open("$f = comdat any\ndefine i8 @f(i8 %0, i8 %b) comdat {\n  br label %x\nx: ret i8 %0\n}");
    let mut rename =
        |place, name| match editor.try_ask("textDocument/rename", place, json!({ "newName": name })) {
            Ok(edit) => {
                each(&edit["changes"][URI], |edit| format!("{} {}", span(&edit["range"]), edit["newText"]))
                    .join(", ")
            }
            Err(error) => error.message,
        };
    expect![[r#"2:12-13 "\"a b\"", 3:0-1 "\"a b\"""#]].assert_eq(&rename("%|x", "a b"));
    expect!["`b` is taken"].assert_eq(&rename("%|x", "%b"));
    expect!["this would change the numbers that are implied after it"].assert_eq(&rename("%|0", "a"));
    expect![[r#"1:11-12 "g", 1:27-33 "comdat($f)""#]].assert_eq(&rename("@|f", "g"));
}

#[test]
fn divergence_at_a_glance() {
    let mut editor = Editor::open(KERNEL);
    let hint = |hint: &Value| format!("{} {}", hint["position"]["line"], hint["label"]);
    expect![[r#"2 "divergent", 7 "divergent", 8 "divergent branch", 10 "divergent after loop""#]]
        .assert_eq(&each(&editor.ask("inlayHint", "|define"), hint).join(", "));
    let tokens: Vec<u32> =
        serde_json::from_value(editor.ask("semanticTokens/range", "|%last =")["data"].clone()).unwrap();
    expect!["[[10, 2, 5, 0, 3], [0, 8, 3, 5, 0], [0, 4, 3, 4, 0], [0, 4, 5, 0, 2], [0, 7, 2, 1, 0]]"]
        .assert_eq(&format!("{:?}", tokens.chunks(5).take(5).collect::<Vec<_>>()));
}

#[test]
fn columns_follow_the_encoding() {
    let text = "/* é𝄞 */ @a = global ptr @a";
    let mut editor = Editor::open(text);
    editor.replace("global", "constant");
    assert_eq!(spans(&editor.ask("references", "|@a")), "0:10-12 0:28-30");
    let mut editor =
        Editor::open_with(text, json!({ "capabilities": { "general": { "positionEncodings": ["utf-8"] } } }));
    assert_eq!(span(&editor.ask("definition", "@a = |")["range"]), "0:13-15");
}

#[test]
fn generated_code_shows_once_it_is_there() {
    let mut editor = Editor::open_with(KERNEL, json!({ "initializationOptions": { "mcpu": "gfx1100" } }));
    assert_eq!(editor.diagnostics_at("wavec/compiled"), "");
    let hover = editor.ask("hover", "%la|st").to_string();
    assert!(hover.contains("On gfx1100, it ends in `") && hover.contains("_mul"), "{hover}");
    assert!(
        editor.ask("codeLens", "|define")[0]["command"]["title"].as_str().unwrap().contains("occupancy 16")
    );
    let listing = editor.try_ask("wavec/assembly", "|ret", json!({})).unwrap();
    let store =
        listing["lines"].as_array().unwrap().iter().find(|line| line["text"].to_string().contains("store"));
    assert_eq!(span(&store.unwrap()["range"]), "11:2-40");
}

#[test]
fn warnings_name_their_cause() {
    let mut editor = Editor::open(KERNEL);
    let call = "call void @llvm.amdgcn.s.barrier()\n  call void @llvm.amdgcn.raw.buffer.store.i32(i32 0, <4 x i32> poison, i32 0, i32 %tid, i32 0)";
    editor.replace("%done =", &format!("{call}\n  %done ="));
    editor.replace("ret void", "call void @llvm.amdgcn.s.barrier()\n  ret void");
    expect![[r#"
        7:2-36 some lanes may not reach this barrier, because the branch of `%loop` is divergent
        8:2-94 this runs in a waterfall loop, once for each value of `%tid`, which is divergent
    "#]]
    .assert_eq(&editor.diagnostics_at("wavec/compiled"));
}

#[test]
fn a_spill_in_a_loop_is_a_warning() {
    let wide = "%v = load volatile <16 x i32>, ptr addrspace(1) %out\n  %w = load volatile <16 x i32>, ptr addrspace(1) %out
      store volatile <16 x i32> %v, ptr addrspace(1) %out\n  store volatile <16 x i32> %w, ptr addrspace(1) %out\n  %done =";
    let mut editor =
        Editor::open(&KERNEL.replace("%done =", wide).replace("%n) {", "%n) \"amdgpu-num-vgpr\"=\"12\" {"));
    let found = editor.diagnostics_at("wavec/compiled");
    assert!(found.contains("spills registers inside a loop") && found.contains("amdgpu-num-vgpr"), "{found}");
}

#[test]
fn a_function_that_fails_does_not_end_the_server() {
    let bad = "define void @bad() {\n  call void asm \"no_such_op\", \"\"()\n  ret void\n}";
    let mut editor = Editor::open(&format!("{KERNEL}{bad}"));
    assert!(editor.diagnostics_at("wavec/compiled").contains("cannot assemble `no_such_op`"));
    assert!(editor.hover("%t|id").contains("Divergent"));
    editor.replace("no_such_op", "s_nop 0");
    assert_eq!(editor.diagnostics_at("wavec/compiled"), "");
}

#[test]
fn a_bad_request_does_not_end_the_server() {
    let mut editor = Editor::open(KERNEL);
    assert_eq!(editor.try_request("unheard/of", json!({})).unwrap_err().code, -32601);
    assert_eq!(
        editor.try_request("textDocument/hover", json!({ "textDocument": { "uri": URI } })).unwrap_err().code,
        -32602
    );
    editor.notify("textDocument/didChange", json!(7));
    assert!(editor.hover("%t|id").contains("Divergent"));
}

#[test]
fn every_request_is_answered_anywhere_in_damaged_text() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut editor = Editor::open(KERNEL);
    for version in 1..60 {
        let (cut, line, character) = (random.usize(..KERNEL.len() - 30), random.u32(..17), random.u32(..50));
        let text = format!(
            "{}{}{}",
            &KERNEL[..cut],
            ["", "é", "\"", "%"][random.usize(..4)],
            &KERNEL[cut + random.usize(..30)..]
        );
        let document = json!({ "uri": URI, "version": version });
        editor.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
        );
        let position = json!({ "line": line, "character": character });
        let range = json!({ "start": position, "end": { "line": line + 3, "character": 1 } });
        let context = json!({ "includeDeclaration": false });
        let params = json!({ "textDocument": document, "position": position, "positions": [position], "range": range, "context": context });
        let methods = "hover definition references documentHighlight prepareRename documentSymbol foldingRange selectionRange \
            completion signatureHelp semanticTokens/full semanticTokens/range inlayHint codeLens";
        for method in methods.split_whitespace() {
            let answer = editor.try_request(&format!("textDocument/{method}"), params.clone());
            assert!(answer.is_ok(), "{method} at {position} in {text}");
        }
    }
}
