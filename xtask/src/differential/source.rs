//! Rewrites a code generation test, which was never meant to run, into one that can.

use std::fmt::Write;

use wavec_analysis::db::{Database, SourceFile, declaration};
use wavec_analysis::ir::{CallingConvention, Global, Stage, Type, space};

/// Where the stand-ins for declared functions put their arguments and find their results.
const EXCHANGE: u64 = 0x6800_0000_0000;
const SHADER_CONVENTIONS: [&str; 8] = ["ps", "vs", "gs", "cs", "hs", "es", "ls", "gfx"];

/// The source for AMDHSA, where shaders become plain functions so that the interpreter can judge them.
pub fn for_hsa(text: &str) -> String {
    let plain = SHADER_CONVENTIONS
        .iter()
        .fold(text.to_owned(), |text, stage| text.replace(&format!(" amdgpu_{stage} "), " "));
    runnable("amdgcn-amd-amdhsa", &plain)
}

/// The source with its shaders as they are. A pixel shader gets all its arguments, used or not.
pub fn for_shaders(text: &str) -> String {
    let (mut text, mut db) = (runnable("amdgcn--", text), Database::default());
    for &item in SourceFile::load(&mut db, text.clone()).globals(&db).iter().rev() {
        let convention = declaration(&db, item).get().signature().map(|signature| signature.convention);
        if convention == Some(CallingConvention::Shader(Stage::Pixel))
            && let Some(brace) = item.text(&db).find(" {\n")
        {
            text.insert_str(usize::from(item.offset(&db)) + brace, r#" "InitialPSInputAddr"="65535""#);
        }
    }
    text
}

fn runnable(triple: &str, text: &str) -> String {
    let lines =
        text.lines().map(|line| if line.starts_with("target ") || line.starts_with(';') { "" } else { line });
    let text = format!("target triple = \"{triple}\" {}\n", lines.collect::<Vec<_>>().join("\n"));
    [space::GLOBAL, space::LDS, space::CONSTANT, space::CONSTANT_32BIT]
        .into_iter()
        .fold(with_callees(text), |text, space| with_addresses(&text, space))
}

/// Tests often access `poison` to keep a value alive. Each such access gets an address of its own.
fn with_addresses(text: &str, space: u32) -> String {
    let pointer = format!("ptr addrspace({space})");
    let (first, slots) = if space == space::LDS { (0xc000, 64) } else { (0x6000_0000_0000, u64::MAX) };
    let poison = format!(", {pointer} poison");
    let text = text.replace(&format!(", {pointer} undef"), &poison);
    let parts = text.split(&poison).map(str::to_owned);
    let address =
        |index: u64| format!(", {pointer} inttoptr (i64 {} to {pointer})", first + 256 * (index % slots));
    (0..).zip(parts).map(|(index, part)| if index == 0 { part } else { address(index) + &part }).collect()
}

/// Gives each declared function a body that shows what it was passed.
fn with_callees(mut text: String) -> String {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text.clone());
    for (index, &item) in file.globals(&db).iter().enumerate().rev() {
        if let Some(definition) = stand_in(declaration(&db, item).get(), EXCHANGE + ((index as u64) << 24)) {
            let start = usize::from(item.offset(&db));
            text.replace_range(start..start + item.text(&db).trim_end().len(), &definition);
        }
    }
    text
}

/// On one line, like the declaration, and weak so that no compiler looks inside.
fn stand_in(global: &Global, exchange: u64) -> Option<String> {
    let (name, signature) = (global.name.get(), global.signature()?);
    let is_plain = signature.convention == CallingConvention::C;
    if global.defined || !is_plain || name.starts_with("llvm.") || name.contains(['"', '\\']) {
        return None;
    }
    let slot = |index: usize| {
        format!("ptr addrspace(1) inttoptr (i64 {} to ptr addrspace(1))", exchange + ((index as u64) << 12))
    };
    let (mut params, mut body) = (Vec::new(), String::new());
    for (index, param) in signature.params.iter().enumerate() {
        params.push(format!("{} {} %a{index}", param.ty, param.attributes.text));
        // Other pointers depend on how a compiler lays out frames and LDS.
        if param.ty.space().is_none_or(|space| space == space::GLOBAL) {
            _ = write!(body, "store volatile {} %a{index}, {} ", param.ty, slot(index + 1));
        }
    }
    params.extend(signature.variadic.map(|_| "...".to_owned()));
    _ = match signature.ret.ty {
        Type::Void => write!(body, "ret void"),
        ty => write!(body, "%r = load volatile {ty}, {} ret {ty} %r", slot(0)),
    };
    let (attributes, ty) = (&signature.ret.attributes.text, signature.ret.ty);
    Some(format!(
        "define weak hidden {attributes} {ty} @\"{name}\"({}) noinline {{ {body} }}",
        params.join(", ")
    ))
}
