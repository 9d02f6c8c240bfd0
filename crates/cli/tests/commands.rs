//! The commands as a user runs them: exit status, messages, and what happens to files.

mod support;

use expect_test::expect;
use support::{Folder, KERNEL, Watch};

fn folder() -> Folder {
    Folder::with(&[("k.ll", KERNEL)])
}

#[test]
fn an_error_shows_its_place_and_keeps_the_last_output() {
    let folder = folder();
    folder.succeed("build k.ll --mcpu gfx942");
    let good = folder.read("k.hsaco");
    folder.write("k.ll", KERNEL.replace("%n, 100", "%m, 100"));
    expect![[r#"
        error: undefined value `%m`
         --> k.ll:2:18
          |
        2 |   %sum = add i32 %m, 100
          |                  ^^
    "#]]
    .assert_eq(&folder.fail("build k.ll --mcpu gfx942", 1));
    assert!(folder.read("k.hsaco") == good);
    assert_eq!(folder.names(), ["k.hsaco", "k.ll"]);
}

#[test]
fn wrong_usage_and_missing_files_are_told_apart() {
    let folder = folder();
    assert!(folder.fail("build k.ll --mcpu gfx943", 2).contains("`gfx942`"));
    assert!(folder.fail("build k.ll --mcpu gfx942 --wave 32", 2).contains("no waves of 32"));
    assert!(folder.fail("build k.ll --mcpu gfx942 -o ./k.ll", 2).contains("replace the input"));
    assert!(folder.fail("llc k.ll -no-such-flag", 2).contains("-no-such-flag"));
    assert!(folder.fail("build k.ll", 1).contains("--mcpu"));
    assert!(folder.fail("build gone.ll --mcpu gfx942", 1).contains("cannot read gone.ll"));
    assert!(folder.fail("build k.ll --mcpu gfx942 -o gone/k.hsaco", 1).contains("cannot write"));
    assert!(folder.fail("build k.ll --mcpu gfx942 --unroll-loop k:1=2", 1).contains("has a loop 1"));
    assert_eq!(folder.read("k.ll"), KERNEL.as_bytes());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    assert!(folder().fail("build k.ll --mcpu gfx942 -o /dev/full", 1).contains("cannot write"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = folder().command("llc k.ll -o -").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[test]
fn files_as_people_save_them_give_one_result() {
    let folder = folder();
    let clean = folder.succeed("llc k.ll -o -");
    folder
        .write("k.ll", [b"\xef\xbb\xbf; gr\xf6\xdfe\r\n", KERNEL.replace('\n', "\r\n").as_bytes()].concat());
    assert_eq!(folder.succeed("llc k.ll -o -"), clean);
}

#[test]
fn what_no_code_object_can_hold_is_refused() {
    let uses = |pointer| {
        format!("define amdgpu_kernel void @k() {{\n  store volatile i8 0, {pointer}\n  ret void\n}}\n")
    };
    for (text, message) in [
        ("@g = addrspace(1) constant [1000000000000 x i8] zeroinitializer".into(), "the limit is"),
        ("@g = addrspace(3) global i32 1".into(), "cannot have an initial value"),
        ("@a = alias i8, ptr @b\n@b = alias i8, ptr @a".into(), "cycle"),
        ("module asm \"s_nop 0\"".into(), "module-level assembly"),
        ("target triple = \"x86_64-linux\"".into(), "x86_64-linux"),
        (uses("ptr addrspace(3) @g") + "@g = addrspace(3) global [70000 x i8] poison", "70000 bytes of LDS"),
        (
            "declare void @f()\ndefine void @g() {\n  call void @f()\n  ret void\n}".to_owned(),
            "`@f` is not defined",
        ),
    ] {
        let errors = Folder::with(&[("k.ll", &text)]).fail("build k.ll --mcpu gfx942", 1);
        assert!(errors.contains(message), "{errors}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_named_llc_is_llc() {
    let folder = folder();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_wavec"), folder.path("llc-22")).unwrap();
    let input = std::fs::File::open(folder.path("k.ll")).unwrap();
    let output = std::process::Command::new(folder.path("llc-22"))
        .args(["-mcpu", "tonga"])
        .stdin(input)
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        folder.succeed("llc -mtriple=amdgcn-- -mcpu=gfx802 k.ll -o -")
    );
}

#[test]
fn watch_follows_every_way_to_save() {
    let folder = folder();
    let mut watch = Watch::start(&mut folder.command("watch k.ll --mcpu gfx1100 --json"));
    let mut next = || {
        let event = watch.event();
        format!("{} {}\n", event["ok"], event["recompiled"])
    };
    let mut log = next();
    let edited = KERNEL.replace("100", "200");
    folder.write("k.ll", &edited);
    log += &next();
    let good = folder.read("k.hsaco");
    for text in [KERNEL.replace("add", "ad"), format!("; again\n{edited}")] {
        folder.replace("k.ll", text);
        log += &next();
        assert!(folder.read("k.hsaco") == good);
    }
    expect![[r#"
        true ["k"]
        true ["k"]
        false []
        true []
    "#]]
    .assert_eq(&log);
}
