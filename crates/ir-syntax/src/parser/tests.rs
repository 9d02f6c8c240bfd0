use expect_test::{Expect, expect};
use proptest::prelude::*;

use crate::{Kind, Node, parse, split};

fn check_errors(text: &str, expected: Expect) {
    let line = |error: &crate::SyntaxError| {
        let hint = error.suggestion.map(|word| format!(" ({word}?)")).unwrap_or_default();
        format!("{:?}: {}{hint}\n", error.range, error.message)
    };
    expected.assert_eq(&parse(text).errors.iter().map(line).collect::<String>());
}

#[test]
fn the_lossless_tree_has_every_token() {
    let text = "@g = global i8* null ; old";
    expect![[r#"
        Root@0..26
          Variable@0..20
            Global@0..2 "@g"
            Whitespace@2..3 " "
            Equals@3..4 "="
            Whitespace@4..5 " "
            Opcode@5..11 "global"
            Whitespace@11..12 " "
            PointerType@12..15
              PrimitiveType@12..14 "i8"
              Star@14..15 "*"
            Whitespace@15..16 " "
            Word@16..20 "null"
          Whitespace@20..21 " "
          Comment@21..26 "; old"

    "#]]
    .assert_debug_eq(&parse(text).lossless());
}

#[test]
fn a_half_typed_line_leaves_the_next_alone() {
    check_errors(
        "define void @f() {\n %a = add i32 1,\n %b = lod i32, ptr null\n store i32\n ret void\n}",
        expect![[r#"
            35..35: expected a value, found `%b`
            42..45: expected an instruction, found `lod` (load?)
            70..70: expected a value, found `ret`
        "#]],
    );
}

#[test]
fn misplaced_and_misspelt_words() {
    check_errors(
        "define amdgpu_kernal void @f() {\n ret void\n}\ndeclare void @g(i32 nounwind)",
        expect![[r#"
            7..20: expected a type, found `amdgpu_kernal` (amdgpu_kernel?)
            65..73: `nounwind` is not an attribute of a parameter
        "#]],
    );
}

#[test]
fn a_repeated_type_has_the_tree_of_the_first() {
    for ty in ["ptr addrspace(1)", "<4 x half>", "<4 x half>*", "<2 x ptr>", "ptr", "<{i8, i8}>"] {
        let tree = parse(format!("declare void @f({ty}, {ty} )  declare void @f({ty})"));
        let parts = |node: Node| format!("{:?} {}", node.kind(), node.text());
        let describe = |parameter: Node| {
            let nodes = parameter.index()..parameter.child(Kind::Attributes).unwrap().index();
            nodes.map(|index| parts(tree.node(index))).collect::<Vec<_>>()
        };
        let all: Vec<_> = tree.root().descendants_of(Kind::Parameter).map(describe).collect();
        assert!(all.len() == 3 && all[0] == all[1] && all[0] == all[2], "{all:?}");
    }
}

#[test]
fn nesting_is_limited() {
    for (open, close) in [("[1 x ", "]"), ("", "*"), ("{", "}*"), ("void (", ")")] {
        let text = format!("%t = type {}i8{}", open.repeat(5000), close.repeat(5000));
        assert!(parse(text).errors[0].message.contains("limit"));
    }
}

#[test]
fn items_need_no_line_breaks_and_no_closing_brace() {
    let text = "; a\n%t = type {} define {i8} @f() { %t = add i8 1, 2 } @g = global i8 0 \
        define void @open() {\n  declare void @\"h h\"() !0 = !{} !1 = !{} !100 = !{} attributes #1 = {}";
    let items: Vec<_> = split(text, 0).map(|item| format!("{:?} {}", item.kind, item.name)).collect();
    expect!["Other , Type t, Definition f, Variable g, Definition open, Declaration h h, Metadata 0, Metadata 100, Attributes 1"].assert_eq(&items.join(", "));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_comes_back(
        text in "(define void @f\\(\\) \\{\n|%a = |call |add |i32 |ptr |br |label |!0 = |!\\{|@g = |global |[-+%@!#$0-9x.]|\
            [ \n,:;\"*(){}<>\\[\\]é]|/\\*){0,30}"
    ) {
        prop_assert_eq!(parse(&*text).lossless().to_string(), text.as_str());
        prop_assert_eq!(split(&text, 0).map(|item| &text[item.range]).collect::<String>(), text.as_str());
    }
}
