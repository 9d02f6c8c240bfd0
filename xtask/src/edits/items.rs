//! The items of a small program, in which every kind of fact crosses from one item to another.
//!
//! `«a|b»` stands for either of its alternatives. Every choice leaves a valid program.

use fastrand::Rng;

pub const MAIN: &[&str] = &[
    "«|target triple = \"amdgcn-amd-amdhsa\"|source_filename = \"k.hip\"»",
    "%pair = type { «i8|i32|i64», %inner }",
    "%inner = type «{ i32, i32 }|<{ i8, i32 }>|[3 x i16]»",
    "@table = «internal |protected |»addrspace(4) constant [2 x i32] [i32 «1|2|300», i32 4]«|, align 16»",
    "@tile = internal addrspace(3) global «[8 x i32]|[64 x i32]|%pair» poison«|, align 64»",
    "@extra = «internal addrspace(3) global i32 poison|external addrspace(3) global [0 x i32]»",
    "@hook = internal addrspace(1) «global|constant» ptr «@leaf|@middle|@shared|null»",
    "«@other = alias i32 (i32), ptr @leaf|define internal i32 @other(i32 %x) {\n  ret i32 %x\n}»",
    "declare i32 @shared(i32«| noundef»)«| #1| memory(none)»",
    "«declare i32 @llvm.amdgcn.workitem.id.x()|»",
    "define «internal |hidden |»i32 @leaf(i32 «noundef |»%x) «#1|noinline|alwaysinline|» {
  %y = «add i32 %x, «1|2|77»|load i32, ptr addrspace(3) @tile|call i32 @llvm.amdgcn.workitem.id.«x|y»()»
  ret i32 %y
}",
    "define internal i32 @middle(i32 %x) «#1|noinline|» {
  «|%slot = alloca %pair, addrspace(5)\n  store volatile i32 %x, ptr addrspace(5) %slot»
  %y = «mul i32 %x, «3|5»|call i32 «@leaf|@leaf|@shared|@middle»(i32 %x)»
  ret i32 %y
}",
    "define amdgpu_kernel void @first(ptr addrspace(1) «noalias |»%p, i32 %x) «#0|#1|»«| !reqd_work_group_size !2» {
  %y = «call i32 «@leaf|@middle|@shared|@other»(i32 %x)|load i32, ptr addrspace(«4) @table|3) @extra»»
  %at = getelementptr «%pair|%inner|i32», ptr addrspace(1) %p, i32 %x
  store i32 %y, ptr addrspace(1) %at«|, !nontemporal !0»
  ret void
}",
    "define amdgpu_kernel void @second(ptr addrspace(1) %p, i32 %x«|, %pair %unused») «#0|» {
  «%f = load ptr, ptr addrspace(1) @hook\n  %y = call i32 %f(i32 %x)\
|%y = load i32, ptr addrspace(1) %p«|, !range !1»|%y = call i32 @middle(i32 %x)»
  %z = and i32 %y, 255
  store volatile i32 %z, ptr addrspace(«1) %p|3) @tile|3) @extra»
  ret void
}",
    "«||define amdgpu_kernel void @third(i32 %x) #0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %y, %loop ]
  store volatile i32 %i, ptr addrspace(3) @tile
  %y = add i32 %i, 1
  %more = icmp ult i32 %y, «4|%x»
  br i1 %more, label %loop, label %done, !llvm.loop !3
done:
  ret void
}»",
    "attributes #0 = { \"amdgpu-flat-work-group-size\"=\"1,«64|256|1024»\"«| \"amdgpu-waves-per-eu\"=\"8\"» }",
    "attributes #1 = { nounwind«| noinline| optsize| \"denormal-fp-math-f32\"=\"preserve-sign\"» }",
    "!0 = !{i32 1}",
    "!1 = !{i32 0, i32 «16|256|1000»}",
    "!2 = !{i32 «32|64», i32 1, i32 1}",
    "!3 = distinct !{!3«|, !4»}",
    "!4 = !{!\"llvm.loop.unroll.«disable\"|count\", i32 2»}",
    "«|!llvm.module.flags = !{!5}»",
    "!5 = !{i32 1, !\"amdhsa_code_object_version\", i32 «400|500|600»}",
];

pub const LIBRARY: &[&str] = &[
    "@table = internal addrspace(1) global i32 «5|6»",
    "define «|linkonce_odr »i32 @shared(i32 %x) «#0|» {
  %y = «xor i32 %x, «9|10»|load i32, ptr addrspace(1) @table|call i32 @leaf(i32 %x)»
  ret i32 %y
}",
    "define internal i32 @leaf(i32 %x) «noinline|» {\n  ret i32 «%x|8»\n}",
    "attributes #0 = { «noinline|alwaysinline» }",
];

/// Picks one of each set of alternatives, from the inside out.
pub fn choose(template: &str, random: &mut Rng) -> String {
    let mut text = template.to_owned();
    while let Some((before, rest)) = text.rsplit_once('«') {
        let (alternatives, after) = rest.split_once('»').expect("the brackets match");
        let alternatives: Vec<&str> = alternatives.split('|').collect();
        text = [before, alternatives[random.usize(..alternatives.len())], after].concat();
    }
    text
}
