//! `wavec run`, from a kernel's signature to checked results.

mod support;

use support::Folder;

const DOUBLE: &str = "
define amdgpu_kernel void @double(ptr addrspace(1) %values, i32 %count) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %count
  br i1 %inside, label %work, label %end
work:
  %place = getelementptr float, ptr addrspace(1) %values, i32 %id
  %old = load float, ptr addrspace(1) %place
  %new = fmul float %old, 2.0
  store float %new, ptr addrspace(1) %place
  br label %end
end:
  ret void
}";

/// A generated launch that expects what the interpreter computes.
fn prepared() -> Folder {
    let folder = Folder::with(&[("k.ll", DOUBLE)]);
    folder.succeed("run k.ll k.toml --init");
    folder.succeed("run k.ll k.toml --interpret --save want");
    edit_launch(&folder, "\"k.0.npy\"", "\"k.0.npy\", expect = \"want/k.0.npy\"");
    folder
}

fn edit_launch(folder: &Folder, old: &str, new: &str) {
    folder.write("k.toml", String::from_utf8(folder.read("k.toml")).unwrap().replace(old, new));
}

#[test]
fn a_wrong_result_is_named() {
    let folder = prepared();
    assert!(folder.succeed("run k.ll k.toml --mcpu gfx942").contains("1 of 1 checked buffers"));
    edit_launch(&folder, "i32 = 32", "i32 = 30");
    assert!(
        folder.fail("run k.ll k.toml --mcpu gfx1100", 1).contains("2 of 65536 elements differ; element 30")
    );
}

#[test]
fn the_profile_shows_idle_lanes_and_adds_up() {
    let output = prepared().succeed("run k.ll k.toml --mcpu gfx942 --profile --json");
    let counts: serde_json::Value = serde_json::from_str(&output).unwrap();
    let rows = counts["profile"].as_array().unwrap();
    let product = rows.iter().find(|row| row["line"] == 9).unwrap();
    assert_eq!(product["active_lanes"].as_u64(), product["executions"].as_u64().map(|count| 32 * count));
    assert_eq!(rows.iter().map(|row| row["cycles"].as_u64()).sum::<Option<u64>>(), counts["cycles"].as_u64());
}

#[test]
fn inputs_are_never_overwritten() {
    let folder = prepared();
    assert!(folder.fail("run k.ll k.toml --init", 1).contains("exists already"));
    assert!(folder.fail("run k.ll k.toml --interpret --save .", 2).contains("would replace the input"));
}

#[test]
fn a_launch_must_fit_its_code_object() {
    let folder = prepared();
    folder.succeed("build k.ll --mcpu gfx1100");
    folder.succeed("run k.hsaco k.toml");
    assert!(folder.fail("run k.hsaco k.toml --mcpu gfx942", 1).contains("is for gfx1100"));
    edit_launch(&folder, "i32 = 32", "i64 = 32");
    assert!(folder.fail("run k.hsaco k.toml", 1).contains("argument 1 takes 4 bytes"));
    folder.write("k.hsaco", &folder.read("k.hsaco")[..700]);
    assert!(folder.fail("run k.hsaco k.toml", 1).contains("malformed code object"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_code_of_llc_raises_no_alarm() {
    let folder = prepared();
    for cpu in ["gfx600", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        folder.tool("llc-22", &format!("-mtriple=amdgcn-amd-amdhsa -mcpu={cpu} -filetype=obj k.ll -o k.o"));
        folder.tool("ld.lld-22", "-shared k.o -o k.hsaco");
        assert!(folder.succeed("run k.hsaco k.toml").contains("1 of 1 checked buffers"), "{cpu}");
    }
}
