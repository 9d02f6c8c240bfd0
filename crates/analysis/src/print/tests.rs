use expect_test::{Expect, expect};

use super::{ModuleOptions, module};
use crate::db::{Database, SourceFile, body};
use crate::ir::{Body, Builder, Op, Type};
use crate::parse_bodies;

const MODULE: &str = r#"; a comment
define float @f(i32 addrspace(1)* %p, i32) #0 { ; another
entry:
  %x = load i32, i32 addrspace(1)* %p, !tag !0
  call void @llvm.AMDGPU.barrier.global()

  %1 = add nsw i32 %x, %0
  ret float -inf
}
declare void @llvm.AMDGPU.barrier.global()
attributes #0 = { nounwind alignstack=8 }
!0 = !{}
"#;

fn check(options: ModuleOptions, edit: impl FnOnce(&mut Body), expected: Expect) {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, MODULE);
    let mut edited = body(&db, file.globals(&db)[0]).unwrap().clone();
    edit(&mut edited);
    let text = module(&db, file, &options, |_| Some(&edited));
    assert_eq!(parse_bodies(&text).len(), 1);
    expected.assert_eq(&text);
}

#[test]
fn an_unchanged_module_gains_its_target() {
    check(
        ModuleOptions { triple: Some("amdgcn--"), target_cpu: Some("gfx942") },
        |_| {},
        expect![[r#"
        target triple = "amdgcn--"

        define float @f(i32 addrspace(1)* %p, i32) #1 {
        entry:
          %x = load i32, i32 addrspace(1)* %p, align 4, !tag !0
          call void @llvm.AMDGPU.barrier.global()
          %1 = add nsw i32 %x, %0
          ret float 0xFFF0000000000000
        }

        declare void @llvm.AMDGPU.barrier.global() #2

        attributes #0 = { nounwind alignstack=8 }

        !0 = !{}

        attributes #1 = { nounwind alignstack=8 "target-cpu"="gfx942" }
        attributes #2 = { "target-cpu"="gfx942" }
    "#]],
    );
}

#[test]
fn a_changed_body_keeps_names_spellings_and_metadata() {
    let edit = |body: &mut Body| {
        let old = std::mem::take(&mut body[Body::ENTRY].insts);
        let mut builder = Builder::new(body, Body::ENTRY);
        let copy = builder.body[old[0]].clone();
        let copy = builder.body.insts.alloc(copy);
        builder.keep(copy);
        let pair = builder.emit(Op::Build, Type::I32.vector(2), &[copy, copy]);
        builder.intrinsic(crate::intrinsics::Intrinsic::CTPOP, Type::I32.vector(2), &[pair]);
        old.iter().for_each(|&value| builder.keep(value));
    };
    check(
        ModuleOptions::default(),
        edit,
        expect![[r#"
        define float @f(i32 addrspace(1)* %p, i32) #0 {
        entry:
          %x = load i32, i32 addrspace(1)* %p, align 4, !tag !0
          %1 = insertelement <2 x i32> poison, i32 %x, i32 0
          %2 = insertelement <2 x i32> %1, i32 %x, i32 1
          %3 = call <2 x i32> @llvm.ctpop.v2i32(<2 x i32> %2)
          %x.1 = load i32, i32 addrspace(1)* %p, align 4, !tag !0
          call void @llvm.AMDGPU.barrier.global()
          %4 = add nsw i32 %x.1, %0
          ret float 0xFFF0000000000000
        }

        declare void @llvm.AMDGPU.barrier.global()

        attributes #0 = { nounwind alignstack=8 }

        !0 = !{}

        declare <2 x i32> @llvm.ctpop.v2i32(<2 x i32>)
    "#]],
    );
}
