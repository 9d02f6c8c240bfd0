//! Programs whose text grows in step with a size, each in one dimension.

/// A name, and the text for a size.
type Shape = (&'static str, fn(usize) -> String);

pub const SHAPES: &[Shape] = &[
    ("instructions", |size| chain(size, "%a{i} = mul i32 %v{i}, %v{i}\n%v{j} = xor i32 %a{i}, {j}")),
    ("dependent loads and stores", |size| {
        let step = "%g{i} = getelementptr i32, $P %p, i32 %v{i}\n%v{j} = load i32, $P %g{i}";
        chain(size, &format!("{step}\nstore i32 %v{{i}}, $P %g{{i}}"))
    }),
    ("neighbouring loads and stores", |size| {
        let step = "%g{i} = getelementptr i32, $P %own, i32 {i}\n%a{i} = load i32, $P %g{i}";
        chain(size, &format!("{step}\n%v{{j}} = add i32 %v{{i}}, %a{{i}}\nstore i32 %v{{j}}, $P %g{{i}}"))
    }),
    ("live values", |size| live(size, "%own", "")),
    ("live uniform values", |size| live(size, "%p", "")),
    ("values live across as many branches", |size| live(size, "%own", &repeat(0..size, GUARDED_STORE))),
    ("private variables", |size| {
        let slots = repeat(0..size, "%s{i} = alloca i32, addrspace(5)");
        let step = "store i32 %v{i}, ptr addrspace(5) %s{i}\n%v{j} = load i32, ptr addrspace(5) %s{i}";
        kernel(size, &(slots + &repeat(0..size, &format!("{GUARDED_STORE}\n{step}"))))
    }),
    ("branches in a row", |size| {
        let step =
            "br label %h{i}\nh{i}:\n%c{i} = icmp ult i32 %v{i}, %n\nbr i1 %c{i}, label %t{i}, label %m{i}
            t{i}:\n%a{i} = load volatile i32, $P %p\nbr label %m{i}
            m{i}:\n%v{j} = phi i32 [ %v{i}, %h{i} ], [ %a{i}, %t{i} ]";
        chain(size, step)
    }),
    ("nested branches", |size| {
        let open = "%v{j} = load volatile i32, $P %own\n%c{i} = icmp ult i32 %v{j}, %n
            br i1 %c{i}, label %t{i}, label %m{i}\nt{i}:";
        nest(size, open, "br label %m{i}\nm{i}:\nstore volatile i32 {i}, $P %own")
    }),
    ("early exits", |size| {
        let step = "%v{j} = load volatile i32, $P %own\n%c{i} = icmp ult i32 %v{j}, %n
            br i1 %c{i}, label %t{i}, label %out\nt{i}:";
        kernel(0, &(repeat(0..size, step) + "br label %out\nout:"))
    }),
    ("switch cases", |size| {
        let (cases, incoming) =
            (repeat(0..size, "i32 {i}, label %t{i}"), repeat(0..size, ", [ %a{i}, %t{i} ]"));
        let arms = repeat(0..size, "t{i}:\n%a{i} = load volatile i32, $P %own\nbr label %m");
        kernel(
            1,
            &format!("switch i32 %v0, label %m [ {cases} ]\n{arms}m:\n%v1 = phi i32 [ 0, %entry ]{incoming}"),
        )
    }),
    ("loops in a row", |size| {
        let step = "br label %h{i}\nh{i}:\nbr label %l{i}\nl{i}:\n%a{i} = phi i32 [ %v{i}, %h{i} ], [ %v{j}, %l{i} ]
            %v{j} = mul i32 %a{i}, 3\n%c{i} = icmp ult i32 %v{j}, %n\nbr i1 %c{i}, label %l{i}, label %x{i}\nx{i}:";
        chain(size, step)
    }),
    ("loop depth", |size| nest(size, ENTER_LOOP, CLOSE_LOOP)),
    ("exits of one loop", |size| {
        let step = "%v{j} = load volatile i32, $P %own\n%c{i} = icmp ult i32 %v{j}, %n
            br i1 %c{i}, label %t{i}, label %out\nt{i}:";
        kernel(0, &format!("br label %head\nhead:\n{}br label %head\nout:", repeat(0..size, step)))
    }),
    ("irreducible cycles in a row", |size| chain(size, &format!("{ENTER_CYCLE}\n{CLOSE_CYCLE}"))),
    ("nested irreducible cycles", |size| nest(size, ENTER_CYCLE, CLOSE_CYCLE)),
    ("calls", |size| {
        chain(size, "%v{j} = call i32 @f(i32 %v{i})") + "define i32 @f(i32 %x) noinline {\nret i32 %x\n}"
    }),
    ("functions", |size| {
        let lds = "@s{i} = addrspace(3) global i32 poison";
        let code = "store volatile i32 {i}, ptr addrspace(3) @s{i}\nret void";
        repeat(0..size, &format!("{lds}\ndefine amdgpu_kernel void @k{{i}}() {{\n{code}\n}}"))
    }),
    ("call depth", |size| {
        let link = "define internal i32 @f{j}(i32 %x) {\n%y = mul i32 %x, %x\n%z = call i32 @f{i}(i32 %y)\nret i32 %z\n}";
        let first = "define internal i32 @f0(i32 %x) {\nret i32 %x\n}\n";
        kernel(1, &format!("%v1 = call i32 @f{size}(i32 %v0)")) + first + &repeat(0..size, link)
    }),
];

const GUARDED_STORE: &str = "%c{i} = icmp ult i32 %v0, {j}\nbr i1 %c{i}, label %t{i}, label %m{i}
    t{i}:\nstore volatile i32 {i}, $P %own\nbr label %m{i}\nm{i}:";
const ENTER_LOOP: &str = "br label %h{i}\nh{i}:\nbr label %l{i}\nl{i}:
    %a{i} = phi i32 [ 0, %h{i} ], [ %b{i}, %e{i} ]\n%v{j} = add i32 %v{i}, %a{i}";
const CLOSE_LOOP: &str = "br label %e{i}\ne{i}:\n%b{i} = add i32 %a{i}, 1\n%d{i} = load volatile i32, $P %own
    %c{i} = icmp ult i32 %b{i}, %d{i}\nbr i1 %c{i}, label %l{i}, label %x{i}\nx{i}:";
/// The cycle is entered at both `a` and `b`.
const ENTER_CYCLE: &str = "%v{j} = load volatile i32, $P %own\n%c{i} = icmp ult i32 %v{j}, %n
    br i1 %c{i}, label %a{i}, label %b{i}\na{i}:\nstore volatile i32 {i}, $P %own\nbr label %b{i}\nb{i}:";
const CLOSE_CYCLE: &str = "%w{i} = load volatile i32, $P %own\n%d{i} = icmp ult i32 %w{i}, %n
    br i1 %d{i}, label %a{i}, label %x{i}\nx{i}:";

/// The step once for each index, which it names `{i}`. `{j}` is the next one.
fn repeat(indices: impl Iterator<Item = usize>, step: &str) -> String {
    indices.map(|i| step.replace("{i}", &i.to_string()).replace("{j}", &(i + 1).to_string()) + "\n").collect()
}

/// `code` starts from `%v0`, and the kernel stores the `%v` with the number `result`.
fn kernel(result: usize, code: &str) -> String {
    let start = "%v0 = call i32 @llvm.amdgcn.workitem.id.x()\n%own = getelementptr i32, $P %p, i32 %v0";
    let end = format!("store i32 %v{result}, $P %p\nret void");
    let text =
        format!("define amdgpu_kernel void @k($P %p, i32 %n) {{\nentry:\n{start}\n{code}\n{end}\n}}\n");
    text.replace("$P", "ptr addrspace(1)")
}

fn chain(size: usize, step: &str) -> String {
    kernel(size, &repeat(0..size, step))
}

/// A quarter as deep as `size`, because the masks of all levels must fit in the lanes of VGPRs.
fn nest(size: usize, open: &str, close: &str) -> String {
    let size = size / 4;
    let innermost = format!("store volatile i32 %v{size}, $P %own\n");
    kernel(0, &(repeat(0..size, open) + &innermost + &repeat((0..size).rev(), close)))
}

/// Loads that are all read only after `between`.
fn live(size: usize, base: &str, between: &str) -> String {
    let load = format!("%g{{i}} = getelementptr i32, $P {base}, i32 {{i}}\n%l{{i}} = load i32, $P %g{{i}}");
    let reads = repeat(0..size, "%u{i} = mul i32 %v{i}, %l{i}\n%v{j} = xor i32 %u{i}, %l{i}");
    kernel(
        size,
        &(repeat(0..size, &load) + "call void asm sideeffect \"\", \"~{memory}\"()\n" + between + &reads),
    )
}
