//! Puts each phi's values in the order of its block's predecessors.

use wavec_ir_syntax::{Children, Kind, Node};

use super::Lower;
use super::function::Lowerer;
use crate::db::Diagnostic;
use crate::ir::{BlockId, Dense, Inst, Op, Value};

/// One `[ value, %block ]` of a phi.
pub(super) struct Incoming<'a> {
    phi: Value,
    value: Value,
    from: BlockId,
    token: Node<'a>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn phi(&mut self, parts: &mut Children<'a>) -> Lower<Inst> {
        self.phis.push(self.current);
        let ty = self.cx.next(parts)?;
        let ty = self.cx.parameter_type(ty)?;
        while parts.peek().is_some_and(|kind| kind != Kind::Attachment) {
            let (value, token) = (self.cx.next(parts)?, self.cx.next(parts)?);
            let (value, from) = (self.value(value, ty), self.block_named(token));
            self.incoming.push(Incoming { phi: self.current, value: value?, from: from?, token });
        }
        Ok(Inst::new(Op::Phi, ty, &[]))
    }

    pub(super) fn connect_phis(&mut self) {
        let incoming = std::mem::take(&mut self.incoming);
        let mut rest = incoming.as_slice();
        // For each block: the edges from it that still lack an entry, and the value of the others.
        let mut edges: Vec<(u32, Option<Value>)> = vec![(0, None); self.body.blocks.len()];
        for phi in std::mem::take(&mut self.phis) {
            let (entries, later) = rest.split_at(rest.iter().take_while(|entry| entry.phi == phi).count());
            rest = later;
            let (Op::Phi, Some(block)) = (self.body[phi].op, self.body[phi].block) else { continue };
            let span = self.source_map.span(phi).unwrap_or_default();
            let missing = || Diagnostic::error(span, "this phi needs one entry for each edge into its block");
            // Finding the edges that lack one would cost far more than this phi's text.
            if self.body[block].preds.len() > 16 * (entries.len() + 1) {
                self.cx.report(missing());
                self.unverified.push(phi);
                continue;
            }
            let preds = self.body[block].preds.clone();
            preds.iter().for_each(|pred| edges[pred.index()].0 += 1);
            let mut sound = true;
            for entry in entries {
                let (open, value) = &mut edges[entry.from.index()];
                let fault = match *value {
                    None if *open == 0 => "is not a predecessor of this block",
                    Some(_) if *open == 0 => "has more entries in this phi than it has edges to this block",
                    Some(other) if other != entry.value => "has two entries with different values",
                    _ => {
                        (*open, *value) = (*open - 1, Some(entry.value));
                        continue;
                    }
                };
                sound = false;
                self.cx.error(entry.token.range(), format!("`{}` {fault}", entry.token.text()));
            }
            if let Some(&pred) = preds.iter().find(|pred| sound && edges[pred.index()].0 > 0) {
                sound = false;
                let jump = self.source_map.span(self.body.terminator(pred));
                self.cx.report(missing().with_note(jump, "an edge from here has none"));
            }
            if sound {
                self.body[phi].args = preds.iter().filter_map(|pred| edges[pred.index()].1).collect();
            }
            self.unverified.extend((!sound).then_some(phi));
            preds.iter().for_each(|pred| edges[pred.index()] = (0, None));
        }
    }
}
