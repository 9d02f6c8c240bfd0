//! Limits, and accidents around a build: the last good output stays whole.

mod support;

use std::process::Command;

use support::{Folder, KERNEL, Watch};

/// Builds an edited kernel with a size limit on files, which strikes in the middle of the write.
#[cfg(unix)]
fn build_with_little_room(prelude: &str) -> (Folder, std::process::Output) {
    let folder = Folder::with(&[("k.ll", KERNEL)]);
    folder.succeed("build k.ll --mcpu gfx942");
    let good = folder.read("k.hsaco");
    folder.write("k.ll", KERNEL.replace("100", "200"));
    let script = format!("{prelude} ulimit -c 0; ulimit -f 1; exec \"$0\" build k.ll --mcpu gfx942");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_wavec")]).current_dir(folder.path(""));
    let output = shell.output().unwrap();
    assert!(folder.read("k.hsaco") == good);
    (folder, output)
}

#[cfg(unix)]
#[test]
fn a_kill_during_the_write_leaves_the_last_output() {
    let (_, output) = build_with_little_room("");
    assert_eq!(output.status.code(), None, "a signal ends it");
}

#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_room_leaves_the_last_output_and_no_litter() {
    let (folder, output) = build_with_little_room("trap '' XFSZ;");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write k.hsaco"));
    assert_eq!(folder.names(), ["k.hsaco", "k.ll"]);
}

#[test]
fn an_output_that_cannot_be_written_is_named() {
    let folder = Folder::with(&[("k.ll", KERNEL), ("file", "kept")]);
    for path in [".", "file/k.hsaco"] {
        let errors = folder.fail(&format!("build k.ll --mcpu gfx942 -o {path}"), 1);
        assert!(errors.contains(&format!("cannot write {path}")), "{errors}");
    }
    assert_eq!(folder.names(), ["file", "k.ll"]);
}

#[test]
fn no_command_replaces_its_input() {
    let folder = Folder::with(&[("k.ll", KERNEL), ("lib.ll", ";"), ("launch.toml", "#")]);
    for words in [
        "build k.ll lib.ll --mcpu gfx942 -o lib.ll",
        "watch k.ll --mcpu gfx942 -o k.ll",
        "watch k.ll --mcpu gfx942 --run launch.toml -o launch.toml",
        "report k.ll --mcpu gfx942 --html k.ll",
        "llc k.ll -o ./k.ll",
        "opt -S k.ll -o k.ll",
    ] {
        assert!(folder.fail(words, 2).contains("replace the input"), "{words}");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("k.ll", folder.path("link")).unwrap();
        assert!(folder.fail("build k.ll --mcpu gfx942 -o link", 2).contains("replace the input"));
    }
    assert_eq!(folder.read("k.ll"), KERNEL.as_bytes());
}

#[test]
fn watch_outlasts_a_vanished_file_and_a_function_that_fails() {
    let folder = Folder::with(&[("k.ll", KERNEL)]);
    let mut watch = Watch::start(&mut folder.command("watch k.ll --mcpu gfx942 --json"));
    let mut next_is_good = || watch.event()["ok"] == true;
    let save = |text: &str| folder.replace("k.ll", text);
    let mut log = vec![next_is_good()];
    let good = folder.read("k.hsaco");
    std::fs::remove_file(folder.path("k.ll")).unwrap();
    save(&format!("{KERNEL}define void @bad() {{\n  call void asm \"no_such_op\", \"\"()\n  ret void\n}}"));
    log.push(next_is_good());
    let kept = folder.read("k.hsaco");
    save(&KERNEL.replace("100", "200"));
    while !next_is_good() {}
    assert_eq!(log, [true, false]);
    assert!(kept == good && folder.read("k.hsaco") != good);
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let variable = |rest: &str| format!("@g = addrspace(1) global {rest}");
    let aliases: String =
        (0..70).map(|i| format!("@a{} = alias i8, ptr addrspace(1) @a{i}\n", i + 1)).collect();
    for (text, message) in [
        (variable(&format!("{}i8{} poison", "[1 x ".repeat(200), "]".repeat(200))), "128 levels"),
        (variable("<65537 x i8> poison"), "65536 elements"),
        (variable("i8388609 0"), "8388608"),
        (variable(&format!("i100000 {}", "7".repeat(20_001))), "20000"),
        (format!("attributes #0 = {{ {} }}", "\"a\" ".repeat(20_000)), "limit"),
        (variable("{ i8, [300000000 x i8] } { i8 1, [300000000 x i8] zeroinitializer }"), "limit"),
        (variable("[100000000000 x i8] zeroinitializer"), "limit"),
        (variable("i8 0, align 131072"), "65536"),
        (aliases + "@a0 = addrspace(1) global i8 0", "more than 64"),
    ] {
        let errors = Folder::with(&[("k.ll", &text)]).fail("build k.ll --mcpu gfx942", 1);
        assert!(errors.contains(message), "{errors}");
    }
    let folder = Folder::with(&[]);
    std::fs::File::create(folder.path("k.ll")).unwrap().set_len((1 << 30) + 1).unwrap();
    assert!(folder.fail("check k.ll", 1).contains("more than 1024 MiB"));
}
