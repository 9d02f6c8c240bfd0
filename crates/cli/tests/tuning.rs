//! The tuning loop: `report`, `tune`, `watch --run`, and the guide that shows them.

mod support;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use support::{Folder, Watch};

const SUM: &str = "\
define amdgpu_kernel void @sum(ptr addrspace(1) noalias %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %odd = trunc i32 %id to i1
  br i1 %odd, label %loop, label %end
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %index = add i32 %i, %id
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %index
  %value = load i32, ptr addrspace(1) %from
  %more = add i32 %total, %value
  %next = add nuw nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %more, ptr addrspace(1) %to
  br label %end
end:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
";

const CROWDED: &str = "\
define amdgpu_kernel void @crowded(ptr addrspace(1) %p, ptr %callee) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <128 x i32>, ptr addrspace(1) %p, i32 %id
  %wide = load volatile <128 x i32>, ptr addrspace(1) %at
  store volatile <128 x i32> %wide, ptr addrspace(1) %at
  %own = getelementptr i8, ptr %callee, i32 %id
  call void %own()
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
";

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_report_names_causes() {
    let folder = Folder::with(&[("sum.ll", SUM), ("crowded.ll", CROWDED)]);
    let sum = &parse(&folder.succeed("report sum.ll --mcpu gfx942 --unroll 1 --json"))["functions"][0];
    let lines = |found: &Value| [found["at"]["line"].clone(), found["cause"]["line"].clone()];
    assert_eq!(lines(&sum["divergent_branches"][0]), [5, 3]);
    let mut waits = sum["waits"].as_array().unwrap().iter();
    assert!(waits.any(|wait| wait["loop_depth"] == 1 && wait["access_at"]["line"] == 11));

    let crowded = &parse(&folder.succeed("report crowded.ll --mcpu gfx942 --json"))["functions"][0];
    assert_eq!(lines(&crowded["waterfall_loops"][0]), [7, 2]);
    assert_eq!(crowded["peaks"][1]["live"][0]["defined_at"]["line"], 4);
    assert_eq!(crowded["occupancy_limits"], json!([{"resource": "VGPRs", "free": 31}]));
    assert!(crowded["vgpr_budget_cause"].as_str().unwrap().contains("default workgroup size"));
}

/// The loop waits at its top for a load of the iteration before, and few lanes take its branch.
const CHASE: &str = r#"define amdgpu_kernel void @chase(ptr addrspace(1) %p, i32 %n) {
entry:
  %stack = alloca [999 x i32], addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %at = phi i32 [ %id, %entry ], [ %next, %latch ]
  %round = phi i32 [ 0, %entry ], [ %later, %latch ]
  %small = icmp ult i32 %at, 8
  br i1 %small, label %rare, label %latch
rare:
  %slot = getelementptr i32, ptr addrspace(5) %stack, i32 %round
  store i32 %at, ptr addrspace(5) %slot
  br label %latch
latch:
  %from = getelementptr i32, ptr addrspace(1) %p, i32 %at
  %next = load i32, ptr addrspace(1) %from, !dbg !0
  %later = add i32 %round, 1
  %again = icmp slt i32 %later, %n
  br i1 %again, label %loop, label %end
end:
  %kept = load i32, ptr addrspace(5) %stack
  %result = getelementptr i32, ptr addrspace(1) %from, i32 1000
  store i32 %kept, ptr addrspace(1) %result
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
!0 = !DILocation(line: 3, scope: !2, inlinedAt: !1)
!1 = !DILocation(line: 20, scope: !3)
!2 = distinct !DISubprogram(file: !4)
!3 = distinct !DISubprogram(file: !5)
!4 = !DIFile(filename: "list.h")
!5 = !DIFile(filename: "chase.hip")
"#;

fn chase() -> Folder {
    let folder = Folder::with(&[("chase.ll", CHASE)]);
    folder.succeed("run chase.ll chase.toml --init");
    folder
}

#[test]
fn a_cause_that_two_branches_share_is_told_once() {
    let branch = "%low = icmp ult i32 %id, 9\nbr i1 %low, label %extra, label %end\nextra:\nfence seq_cst\n";
    let twice = SUM.replace("  br label %end", &format!("{branch}br label %end"));
    let report = Folder::with(&[("sum.ll", &twice)]).succeed("report sum.ll --mcpu gfx942");
    assert_eq!(
        ["because lanes differ", "for the same reason"].map(|words| report.matches(words).count()),
        [1, 1],
        "{report}"
    );
}

#[test]
fn a_wait_is_traced_around_a_loop() {
    let report = &parse(&chase().succeed("report chase.ll --mcpu gfx1100 --json"))["functions"][0];
    let wait = &report["waits"][0];
    assert_eq!([&wait["access_at"]["line"], &wait["loop_depth"]], [17, 1]);
    assert_eq!(wait["is_from_earlier_iteration"], true);
    assert_eq!(
        [&wait["access_at"]["source"], &wait["access_at"]["inlined_at"]],
        ["list.h:3", "chase.hip:20"]
    );
    assert_eq!(report["scratch_variables"][0]["bytes"], 3996);
}

#[test]
fn a_profile_names_the_load_and_the_branch_that_cost_most() {
    let profile = parse(&chase().succeed("run chase.ll chase.toml --mcpu gfx1100 --profile --json"));
    assert_eq!(profile["awaited_accesses"][0]["line"], 17);
    assert_eq!(profile["source_lines"][0]["source"], "list.h:3, inlined at chase.hip:20");
    let branch = &profile["divergent_branches"][0];
    assert_eq!(branch["line"], 10);
    assert!(branch["idle_cycles"].as_f64().unwrap() > branch["cycles"].as_f64().unwrap() / 2.0);
}

#[test]
fn a_spill_is_explained_with_its_budget() {
    let folder = Folder::with(&[("k.ll", &CROWDED.replace("call void %own()", ""))]);
    let text = folder.succeed("report k.ll --mcpu gfx942 --function crowded");
    assert!(
        text.contains("default workgroup size of 1024; __launch_bounds__ of 512 would allow 256"),
        "{text}"
    );
    assert!(text.contains("VGPRs are live at the peak, and 128 fit"), "{text}");
    assert!(folder.fail("report k.ll --mcpu gfx942 --function roomy", 1).contains("no function `@roomy`"));
}

#[test]
fn a_missed_budget_fails() {
    let folder = Folder::with(&[("sum.ll", SUM), ("crowded.ll", CROWDED)]);
    let budgets = "--mcpu gfx942 --max-vgprs 64 --min-occupancy 8 --no-spills";
    folder.succeed(&format!("report sum.ll {budgets}"));
    assert_eq!(folder.fail(&format!("report crowded.ll {budgets}"), 1).lines().count(), 3);
}

const HOSTILE: &str = "</script><img src=x onerror=document.title='taken'><!--";

fn hostile_page() -> Folder {
    let folder = Folder::with(&[("sum.ll", &SUM.replace("@sum", &format!("@\"{HOSTILE}\"")))]);
    folder.succeed("report sum.ll --mcpu gfx942 --html sum.html");
    folder
}

#[test]
fn a_name_cannot_become_markup() {
    assert!(!String::from_utf8(hostile_page().read("sum.html")).unwrap().contains("<img"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_links_its_panes() {
    let folder = hostile_page();
    let click =
        "<script>[...ir.sheet.children].find((row) => row.textContent.includes('= load')).click()</script>";
    folder.write("sum.html", [&folder.read("sum.html"), click.as_bytes()].concat());
    let page = folder.tool(
        "chromium",
        "--headless --no-sandbox --window-size=1600,1200 --user-data-dir=profile --dump-dom sum.html",
    );
    assert!(page.contains("<title>wavec report</title>") && page.contains("<option>@&lt;/script&gt;&lt;img"));
    assert!(page.contains("class=\"chosen\">  global_load_dword"));
}

fn with_launch() -> Folder {
    let folder = Folder::with(&[("sum.ll", SUM)]);
    folder.succeed("run sum.ll sum.toml --init");
    folder
}

#[test]
fn the_best_flags_rebuild_the_winner() {
    let folder = with_launch();
    let sweep = parse(&folder.succeed("tune sum.ll sum.toml --mcpu gfx942 --json"));
    let best = &sweep["variants"][0];
    assert_eq!(sweep["loops"][0]["latch"]["line"], 15);
    assert!(
        sweep["variants"].as_array().unwrap().len() > 3
            && best["score"].as_f64() <= sweep["default_score"].as_f64()
    );
    folder.succeed(&format!("build sum.ll {}", best["flags"].as_str().unwrap()));
    assert_eq!(parse(&folder.succeed("run sum.hsaco sum.toml --json"))["cycles"], best["cycles"]);
}

#[test]
fn a_sweep_compiles_only_the_function_whose_loop_it_varies() {
    let folder = with_launch();
    let callee = "define void @helper() noinline {\n  fence seq_cst\n  ret void\n}\n";
    folder.write("sum.ll", SUM.replace("  ret void", "  call void @helper()\n  ret void") + callee);
    let output =
        folder.command("tune sum.ll sum.toml --mcpu gfx942").env("WAVEC_LOG", "info").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    let [kernel, helper] = ["compiling @sum", "compiling @helper"].map(|line| log.matches(line).count());
    assert!(helper > 0 && kernel >= helper + 5, "{log}");
}

#[test]
fn a_variant_with_other_results_is_dropped() {
    let folder = with_launch();
    let by_wave_size = SUM
        .replace("  store i32 %more", "  %lanes = call i32 @llvm.amdgcn.wavefrontsize()\n  store i32 %lanes");
    folder.write("sum.ll", by_wave_size + "declare i32 @llvm.amdgcn.wavefrontsize()\n");
    let sweep = parse(&folder.succeed("tune sum.ll sum.toml --mcpu gfx1100 --json"));
    assert!(sweep["dropped"][0]["flags"].as_str().unwrap().contains("--wave=64"));
    assert!(!sweep["variants"].to_string().contains("--wave=64"));
}

#[cfg(unix)]
#[test]
fn only_a_measurement_may_favour_uncombined_atomics() {
    let folder = with_launch();
    folder.write(
        "sum.ll",
        SUM.replace(
            "store i32 %more, ptr addrspace(1) %to",
            "atomicrmw add ptr addrspace(1) %out, i32 %more monotonic",
        ),
    );
    let modelled = folder.succeed("tune sum.ll sum.toml --mcpu gfx942 --json");
    assert!(modelled.contains("--atomics=dpp") && !modelled.contains("--atomics=none"));
    let output = folder.command("tune sum.ll sum.toml --mcpu gfx942 --json --measure").arg("echo 1").output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("--atomics=none"));
}

#[cfg(unix)]
#[test]
fn a_measured_time_replaces_the_model() {
    let folder = with_launch();
    let mut tune = folder.command("tune sum.ll sum.toml --mcpu gfx942 --json --measure");
    let output = tune.arg("echo took $(wc -c < \"$WAVEC_OUTPUT\") ms").output().unwrap();
    let best = &parse(std::str::from_utf8(&output.stdout).unwrap())["variants"][0];
    folder.succeed(&format!("build sum.ll {}", best["flags"].as_str().unwrap()));
    assert_eq!(best["score"], folder.read("sum.hsaco").len() as f64);
}

#[cfg(unix)]
#[test]
fn watch_shows_what_an_edit_did() {
    let folder = with_launch();
    let mut command = folder.command("watch sum.ll --mcpu gfx942 --json --run sum.toml --exec");
    let mut watch = Watch::start(command.arg("echo $WAVEC_OUTPUT"));
    let first = watch.event();
    folder.write("sum.ll", SUM.replace("add i32 %total", "sdiv i32 1, 1\n  %unused = add i32 %total"));
    let second = watch.event();
    assert_eq!([watch.message(), watch.message()], ["sum.hsaco"; 2]);
    let cycles =
        json!({"function": "sum", "figure": "cycles", "before": first["cycles"], "after": second["cycles"]});
    assert!(second["changes"].as_array().unwrap().contains(&cycles), "{second}");
    assert!(second["changes"].to_string().contains("code bytes"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_guide_works() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path| std::fs::read_to_string(root.join(path)).unwrap();
    let guide = read("docs/guide.md");
    let script: String = guide.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();
    let folder = Folder::with(&[("fir.hip", &read("examples/fir.hip"))]);
    let script = format!("wavec() {{ \"$WAVEC\" \"$@\"; }}\n{script}");
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-ec", &script])
        .env("WAVEC", env!("CARGO_BIN_EXE_wavec"))
        .current_dir(folder.path("."))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(
        String::from_utf8_lossy(&output.stdout).matches("1 of 1 checked buffers as expected").count(),
        3
    );
}

#[test]
fn an_indirect_call_costs_the_registers_of_its_possible_callees() {
    let module = "@table = global ptr @callee
        define void @callee() { ret void }
        define amdgpu_kernel void @k(ptr %f) {\n call void %f()\n ret void\n}";
    let folder = Folder::with(&[("k.ll", module)]);
    assert!(folder.succeed("report k.ll --mcpu gfx942").contains("occupancy  8 of 8"));
}
