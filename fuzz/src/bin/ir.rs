//! IR text: the trees give it back, every diagnostic lies within it, and what is valid prints.

#![no_main]

use wavec_analysis::db::{Database, SourceFile, diagnostics};
use wavec_analysis::print;
use wavec_ir_syntax::{parse, split};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let items = split(&text, 0).map(|item| &text[item.range]);
    assert_eq!(items.map(|item| parse(item).lossless().to_string()).collect::<String>(), text);

    let mut db = Database::default();
    let file = SourceFile::load(&mut db, &*text);
    let diagnostics = diagnostics(&db, file);
    for diagnostic in &diagnostics {
        for span in diagnostic.notes.iter().filter_map(|note| note.0).chain([diagnostic.span]) {
            assert!(text.get(std::ops::Range::from(span)).is_some(), "{diagnostic:?}");
        }
    }
    if !diagnostics.iter().any(|diagnostic| diagnostic.is_error()) {
        print::module(&db, file, &print::ModuleOptions::default(), |_| None);
    }
});
