use super::*;
use crate::ir::*;

/// A body that has only edges.
fn random_graph(random: &mut fastrand::Rng) -> Body {
    let global = Global {
        name: "f".into(),
        kind: GlobalKind::Alias(Type::Void),
        linkage: Linkage::External,
        visibility: Visibility::Default,
        dso_local: false,
        space: 0,
        align: None,
        section: None,
        defined: true,
    };
    let mut body = Body::new(Interned::new(global));
    let blocks: Vec<BlockId> = (0..random.usize(2..12)).map(|_| body.add_block()).collect();
    for &block in &blocks {
        for _ in 0..random.usize(0..4) {
            body.add_edge(block, blocks[random.usize(1..blocks.len())]);
        }
    }
    body
}

fn reaches(body: &Body, from: BlockId, to: BlockId, allowed: impl Fn(BlockId) -> bool) -> bool {
    let (mut stack, mut seen) = (vec![from], vec![false; body.blocks.len()]);
    while let Some(block) = stack.pop() {
        if allowed(block) && !std::mem::replace(&mut seen[block.index()], true) {
            stack.extend(&body[block].succs);
        }
    }
    seen[to.index()]
}

#[test]
fn dominators_match_their_definition() {
    for seed in 0..400 {
        let body = random_graph(&mut fastrand::Rng::with_seed(seed));
        let (dom, post) = (DomTree::new(&body), PostDomTree::new(&body));
        assert_eq!(dom.rpo(), body.reverse_postorder());
        for (a, b) in body.block_ids().flat_map(|a| body.block_ids().map(move |b| (a, b))) {
            let expected = dom.is_reachable(b) && !reaches(&body, Body::ENTRY, b, |block| block != a);
            assert_eq!(dom.dominates(a, b), expected, "seed {seed}");
            assert_eq!(dom.children(a).contains(&b), dom.idom(b) == Some(a), "seed {seed}");
            let escapes = post.roots().iter().any(|&root| reaches(&body, b, root, |block| block != a));
            assert_eq!(post.post_dominates(a, b), !escapes, "seed {seed}");
        }
    }
}

#[test]
fn loops_and_cycles_match_their_definition() {
    for seed in 0..400 {
        let body = random_graph(&mut fastrand::Rng::with_seed(seed));
        let dom = DomTree::new(&body);
        let (loops, cycles) = (Loops::new(&body, &dom), Loops::cycles(&body, &dom));
        assert_eq!(dom.is_reducible(&body), loops.is_reducible());
        assert_eq!(
            loops.is_reducible(),
            loops == cycles && cycles.ids().all(|id| cycles.entries(id).len() == 1)
        );
        for (id, &block) in loops.ids().flat_map(|id| dom.rpo().iter().map(move |block| (id, block))) {
            let header = loops.header(id);
            let expected = reaches(&body, block, header, |block| dom.dominates(header, block));
            assert_eq!(loops.contains(id, block), expected, "seed {seed}");
        }
        for &block in dom.rpo() {
            for &succ in &body[block].succs {
                let is_back_edge = cycles.headed_by(succ).is_some_and(|id| cycles.contains(id, block));
                assert_eq!(is_back_edge, cycles.position(succ) <= cycles.position(block), "seed {seed}");
                assert!(cycles.left(succ, block).all(|id| cycles.entries(id).contains(&succ)), "seed {seed}");
            }
        }
    }
}

#[test]
fn trip_counts_match_counting() {
    use IntPredicate::*;
    for predicate in [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle] {
        for [first, step, bound] in (0..4096u64).map(|n| [n & 15, n >> 4 & 15, n >> 8]) {
            let holds = |n: &u64| crate::eval::compare_ints(predicate, 4, (first + n * step) & 15, bound);
            let counted = (0..17).find(|n| !holds(n));
            let computed = induction::passes(predicate, 4, first, step, bound);
            assert!(computed == counted || computed.is_none() && predicate != Ne, "{first} {step} {bound}");
        }
    }
}
