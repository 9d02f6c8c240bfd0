//! Writes random kernels that have no races and no undefined behaviour.

use std::fmt::Write;

use fastrand::Rng;

pub const LANES: u32 = 4;
/// The words of each memory that belong to one lane. It uses those around the middle.
pub const WORDS: u32 = 256;

const PRELUDE: &str = "
@lds = addrspace(3) global [1024 x i32] poison, align 16
define i32 @helper(i32 %a, ptr addrspace(5) byval([8 x i32]) align 4 %copy) {
  %old = load i32, ptr addrspace(5) %copy
  store i32 %a, ptr addrspace(5) %copy
  %small = icmp ult i32 %a, 9
  br i1 %small, label %early, label %late
early:
  ret i32 %old
late:
  %sum = add i32 %old, %a
  ret i32 %sum
}
!0 = distinct !{!0}
!1 = distinct !{!1, !{!\"llvm.loop.unroll.disable\"}}
!2 = distinct !{!2, !{!\"llvm.loop.unroll.count\", i32 2}}
!3 = distinct !{!3, !{!\"llvm.loop.unroll.count\", i32 3}}
!4 = distinct !{!4, !{!\"llvm.loop.unroll.full\"}}
define amdgpu_kernel void @k(ptr addrspace(1) %memory, i32 %n) {
b0:
  %array = alloca [8 x i32], align 8, addrspace(5)
  %fields = alloca [8 x i32], align 8, addrspace(5)
  %id = call range(i32 0, 4) i32 @llvm.amdgcn.workitem.id.x()
  %start = mul nuw nsw i32 %id, 256
  %middle = add nuw nsw i32 %start, 128
  %flat = addrspacecast ptr addrspace(1) %memory to ptr
  %opaque.bits = ptrtoint ptr %flat to i64
  %opaque = inttoptr i64 %opaque.bits to ptr
  %own = getelementptr i32, ptr addrspace(1) %memory, i32 %start
  %own.lds = getelementptr i32, ptr addrspace(3) @lds, i32 %start
  call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) %array, ptr addrspace(1) %own, i32 32, i1 false)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %fields, i8 7, i32 32, i1 false)
  store <256 x i32> zeroinitializer, ptr addrspace(3) %own.lds, align 4
";

struct Writer {
    rng: Rng,
    text: String,
    names: u32,
    block: u32,
    /// The `i32` values that dominate the current block.
    values: Vec<String>,
    /// Those of them that stay within 12 of zero.
    counters: Vec<String>,
    exits: Vec<u32>,
}

pub fn kernel(seed: u64) -> String {
    let values = vec!["%id".into(), "%n".into()];
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        text: PRELUDE.into(),
        names: 0,
        block: 0,
        values,
        counters: vec![],
        exits: vec![],
    };
    writer.statements(0);
    writer.line(
        "call void @llvm.memcpy.p1.p5.i32(ptr addrspace(1) %own, ptr addrspace(5) %fields, i32 32, i1 false)"
            .into(),
    );
    writer.text + "  ret void\n}\n"
}

impl Writer {
    fn line(&mut self, line: String) {
        writeln!(self.text, "  {line}").unwrap();
    }

    fn fresh(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn define(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.fresh());
        self.line(format!("{name} = {instruction}"));
        name
    }

    fn begin(&mut self, block: u32) {
        self.block = block;
        writeln!(self.text, "b{block}:").unwrap();
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn value(&mut self) -> String {
        let count = self.values.len();
        match self.rng.u32(..8) {
            0 | 1 => self.pick(&[0, 1, -1, 2, 4, 7, 16, 255, -16, 65535, i32::MIN, i32::MAX]).to_string(),
            2..=4 => self.values[count - 1 - self.rng.usize(..2)].clone(),
            _ => self.values[self.rng.usize(..count)].clone(),
        }
    }

    fn condition(&mut self) -> String {
        let (predicate, a, b) =
            (self.pick(&["eq", "ne", "ult", "uge", "slt", "sgt"]), self.value(), self.value());
        let (ty, a, b) =
            if self.rng.u32(..4) == 0 { ("i64", self.widen(a), self.widen(b)) } else { ("i32", a, b) };
        let test = self.define(format!("icmp {predicate} {ty} {a}, {b}"));
        if self.rng.u32(..4) == 0 { self.define(format!("xor i1 {test}, true")) } else { test }
    }

    fn widen(&mut self, value: String) -> String {
        let cast = self.pick(&["sext", "zext"]);
        self.define(format!("{cast} i32 {value} to i64"))
    }

    fn arithmetic(&mut self, ty: &str, a: &str, b: &str) -> String {
        let (op, right) = match self.rng.u32(..8) {
            0..=3 => (self.pick(&["add", "sub", "mul", "and", "or", "xor"]), b.to_owned()),
            4 | 5 => {
                (self.pick(&["shl", "lshr", "ashr"]), self.pick(&["1", "2", "4", "16", "31"]).to_owned())
            }
            6 => (self.pick(&["udiv", "sdiv", "urem", "srem"]), self.pick(&["1", "3", "4", "-5"]).to_owned()),
            _ => {
                let name = self.pick(&["smin", "smax", "umin", "umax"]);
                return self.define(format!("call {ty} @llvm.{name}.{ty}({ty} {a}, {ty} {b})"));
            }
        };
        self.define(format!("{op} {ty} {a}, {right}"))
    }

    /// A number within 12 of zero.
    fn small(&mut self) -> String {
        match self.rng.u32(..4) {
            0 => self.rng.i32(-8..8).to_string(),
            1 | 2 if !self.counters.is_empty() => {
                self.counters[self.rng.usize(..self.counters.len())].clone()
            }
            _ => {
                let value = self.value();
                self.define(format!("and i32 {value}, 7"))
            }
        }
    }

    /// A pointer to a word, with its type.
    fn address(&mut self) -> String {
        let (ty, base) = match self.rng.u32(..8) {
            0 => {
                let value = self.value();
                let index = self.define(format!("and i32 {value}, 7"));
                let pointer = self.define(format!("getelementptr i32, ptr addrspace(5) %array, i32 {index}"));
                return format!("ptr addrspace(5) {pointer}");
            }
            1 | 2 => {
                let offset = self.pick(&[0, 4, 8, 10, 12, 28]);
                let pointer =
                    self.define(format!("getelementptr i8, ptr addrspace(5) %fields, i32 {offset}"));
                return format!(
                    "ptr {}",
                    self.define(format!("addrspacecast ptr addrspace(5) {pointer} to ptr"))
                );
            }
            3 => ("ptr addrspace(3)", "@lds"),
            4 => ("ptr", self.pick(&["%flat", "%opaque"])),
            _ => ("ptr addrspace(1)", "%memory"),
        };
        let (mut pointer, mut index) = (base.to_owned(), "%middle".to_owned());
        for _ in 0..self.rng.u32(..4) {
            let (mut term, flags) = (self.small(), self.pick(&["nsw", "nsw", ""]));
            if self.rng.u32(..3) == 0 {
                let factor = if self.rng.bool() { "%n" } else { self.pick(&["2", "3", "-1"]) };
                term = self.define(format!("mul {flags} i32 {term}, {factor}"));
            }
            if self.rng.u32(..4) == 0 {
                pointer = self.define(format!("getelementptr i32, {ty} {pointer}, i32 {term}"));
            } else {
                let op = self.pick(&["add", "add", "sub"]);
                index = self.define(format!("{op} {flags} i32 {index}, {term}"));
            }
        }
        let cast = self.pick(&["sext", "zext", "zext nneg"]);
        let index = self.define(format!("{cast} i32 {index} to i64"));
        format!("{ty} {}", self.define(format!("getelementptr i32, {ty} {pointer}, i64 {index}")))
    }

    fn expression(&mut self) -> String {
        let (a, b) = (self.value(), self.value());
        let instruction = match self.rng.u32(..14) {
            0..=4 => return self.arithmetic("i32", &a, &b),
            5 | 6 => {
                let (a, b) = (self.widen(a), self.widen(b));
                let first = self.arithmetic("i64", &a, &b);
                format!("trunc i64 {} to i32", self.arithmetic("i64", &first, &b))
            }
            7 => format!("select i1 {}, i32 {a}, i32 {b}", self.condition()),
            8 => {
                let (narrow, cast) = (self.pick(&["i1", "i8", "i16"]), self.pick(&["sext", "zext"]));
                format!("{cast} {narrow} {} to i32", self.define(format!("trunc i32 {a} to {narrow}")))
            }
            9 => {
                let wide = self.widen(a);
                let pair = self.define(format!("bitcast i64 {wide} to <2 x i32>"));
                let [put, first, taken] = [2, 4, 2].map(|bound| self.rng.u32(..bound));
                let other = self.define(format!("insertelement <2 x i32> {pair}, i32 {b}, i32 {put}"));
                let mask = format!("<2 x i32> <i32 {first}, i32 1>");
                let mixed = self.define(format!("shufflevector <2 x i32> {pair}, <2 x i32> {other}, {mask}"));
                format!("extractelement <2 x i32> {mixed}, i64 {taken}")
            }
            10 if self.rng.bool() => {
                format!("call i32 @helper(i32 {a}, ptr addrspace(5) byval([8 x i32]) %array)")
            }
            10 => format!("call i32 @llvm.amdgcn.readfirstlane.i32(i32 {a})"),
            _ => format!("load i32, {}, align 2", self.address()),
        };
        self.define(instruction)
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(1..[20, 8, 4, 3][depth as usize]) {
            match self.rng.u32(..12) {
                0..=2 => {
                    let (value, pointer) = (self.value(), self.address());
                    self.line(format!("store i32 {value}, {pointer}, align 2"));
                }
                3 if depth < 3 => self.branch(depth + 1),
                4 if depth < 3 => self.counted_loop(depth + 1),
                5 if !self.exits.is_empty() && self.rng.bool() => {
                    let (condition, next) = (self.condition(), self.fresh());
                    let exit = self.exits[self.rng.usize(..self.exits.len())];
                    self.line(format!("br i1 {condition}, label %b{exit}, label %b{next}"));
                    self.begin(next);
                }
                _ => {
                    let value = self.expression();
                    self.values.push(value);
                }
            }
        }
    }

    fn branch(&mut self, depth: u32) {
        let (condition, scope) = (self.condition(), self.values.len());
        let [first, second, join] = [(); 3].map(|()| self.fresh());
        self.line(format!("br i1 {condition}, label %b{first}, label %b{second}"));
        let incoming = [first, second].map(|arm| {
            self.begin(arm);
            if self.rng.u32(..3) != 0 {
                self.statements(depth);
            }
            let incoming = format!("[{}, %b{}]", self.value(), self.block);
            self.line(format!("br label %b{join}"));
            self.values.truncate(scope);
            incoming
        });
        self.begin(join);
        let phi = self.define(format!("phi i32 {}", incoming.join(", ")));
        self.values.push(phi);
    }

    /// It runs from 1 to 5 times, unless it is left early.
    fn counted_loop(&mut self, depth: u32) {
        let [header, latch, exit] = [(); 3].map(|()| self.fresh());
        let (start, step) = (self.pick(&["0", "1", "-2", "%id"]), self.pick(&[1, 1, 2, -1]));
        let trips = self.pick(&["1", "4", "%n", "%id"]);
        let span = self.define(format!("mul i32 {trips}, {step}"));
        let last = self.define(format!("add i32 {start}, {span}"));
        let (counter, carried, first) = (format!("%i{header}"), format!("%c{header}"), self.value());
        self.line(format!("br label %b{header}"));
        let before = self.block;
        self.begin(header);
        self.line(format!("{counter} = phi i32 [{start}, %b{before}], [{counter}.next, %b{latch}]"));
        self.line(format!("{carried} = phi i32 [{first}, %b{before}], [{carried}.next, %b{latch}]"));
        self.values.extend([counter.clone(), carried.clone()]);
        let scope = self.values.len();
        self.counters.push(counter.clone());
        self.exits.push(exit);
        self.statements(depth);
        self.line(format!("br label %b{latch}"));
        self.begin(latch);
        let (value, flags) = (self.value(), self.pick(&["nsw", ""]));
        self.line(format!("{carried}.next = add i32 {carried}, {value}"));
        self.line(format!("{counter}.next = add {flags} i32 {counter}, {step}"));
        let (predicate, suffix) = self.pick(&[("ne", ""), (if step > 0 { "slt" } else { "sgt" }, ".next")]);
        let test = self.define(format!("icmp {predicate} i32 {counter}{suffix}, {last}"));
        let metadata = self.rng.u32(..5);
        self.line(format!("br i1 {test}, label %b{header}, label %b{exit}, !llvm.loop !{metadata}"));
        self.begin(exit);
        self.values.truncate(scope);
        self.counters.pop();
        self.exits.pop();
    }
}
