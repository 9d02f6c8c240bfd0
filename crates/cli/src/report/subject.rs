//! A compiled function with all that is known about it, and the lists that a report makes of that.

use std::cmp::Reverse;

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;
use wavec_analysis::db::{Item, body};
use wavec_analysis::ir::Origin;
use wavec_codegen::findings::{self, Awaited, Divergence, DivergenceSource, Findings};
use wavec_codegen::link::{Content, Function, Module};
use wavec_codegen::module::{self, Program, Setup};

use super::facts::{Access, Caused, Live, Peak, Wait};
use crate::places::{Place, Places};

pub struct Subject<'a> {
    pub name: &'static str,
    pub item: Item,
    pub function: &'a Function<'a>,
    pub setup: &'a Setup,
    pub findings: &'a Findings,
    pub places: &'a Places<'a>,
}

/// The functions of a module whose names are `wanted`. Kernels come first.
pub fn subjects<'a>(
    places: &'a Places<'a>,
    program: Program,
    module: &'a Module,
    jobs: usize,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Subject<'a>>> {
    let (db, mut subjects) = (&*places.sources.db, Vec::new());
    let chosen = || module.symbols.iter().filter(|symbol| wanted(&symbol.name));
    let functions = chosen().filter(|symbol| matches!(symbol.content, Content::Function(_)));
    let items: Vec<_> = functions.map(|symbol| symbol.item).collect();
    module::prefetch(db, jobs, &items, |db, item| _ = module::findings(db, program, item));
    for symbol in chosen() {
        let item = symbol.item;
        let (Content::Function(function), Some(setup)) = (&symbol.content, module::setup(db, program, item))
        else {
            continue;
        };
        let findings = module::findings(db, program, item).as_ref();
        let findings = findings
            .map_err(|failure| anyhow!("internal compiler error in `@{}`: {failure:?}", symbol.name))?;
        subjects.push(Subject { name: symbol.name.get(), item, function, setup, findings, places });
    }
    subjects.sort_by_key(|subject| subject.function.entry.is_none());
    Ok(subjects)
}

impl Subject<'_> {
    pub fn place(&self, origin: Option<Origin>) -> Option<Place> {
        self.places.of(self.item, origin)
    }

    pub(super) fn caused(&self, divergence: &Divergence) -> Caused {
        let db = &*self.places.sources.db;
        let source = match divergence.source {
            DivergenceSource::Instruction(origin) => origin,
            DivergenceSource::Parameter(index) => body(db, self.item).and_then(|body| {
                Some(Origin { function: self.item.name(db), value: *body.params.get(index as usize)? })
            }),
        };
        Caused {
            at: self.place(divergence.at),
            loop_depth: divergence.loop_depth,
            load: self.place(divergence.load),
            cause: self.place(source),
        }
    }

    pub(super) fn peaks(&self) -> Vec<Peak> {
        let peak = |(bank, (at, values)): (_, &(_, Vec<_>))| {
            let mut by_origin: FxHashMap<_, u32> = FxHashMap::default();
            values.iter().for_each(|&(origin, dwords)| *by_origin.entry(origin).or_default() += dwords);
            let mut live: Vec<_> =
                by_origin.into_iter().map(|(origin, count)| self.live(origin, count)).collect();
            live.sort_by_cached_key(|live| {
                (Reverse(live.registers), live.defined_at.as_ref().map(|at| (at.line, at.text.clone())))
            });
            Peak { bank, registers: live.iter().map(|live| live.registers).sum(), at: self.place(*at), live }
        };
        let banks = ["SGPR", "VGPR", "AGPR"].into_iter().zip(&self.findings.pressure.peaks);
        banks.map(peak).filter(|peak| peak.registers > 0).collect()
    }

    fn live(&self, origin: Option<Origin>, registers: u32) -> Live {
        let defined_at = self.place(origin);
        let group = defined_at.as_ref().and_then(|place| {
            let block = self.places.block(place.written);
            let of_block =
                |(name, is_phi)| format!("{} {name}", if is_phi { "the phis of" } else { "block" });
            let phis = block.clone().filter(|&(_, is_phi)| is_phi).map(of_block);
            phis.or(place.source_line()).or(block.map(of_block))
        });
        let name = defined_at.as_ref().and_then(|place| self.places.value_name(place.written));
        Live { registers, name, group, defined_at }
    }

    pub(super) fn waits(&self) -> Vec<Wait> {
        let code = &self.function.compiled.code;
        let inst = |index: usize| code.decode(code.lines[index]).inst;
        let describe = |Awaited { wait, access, other_accesses, distance, loop_depth, .. }| {
            let describe_access = |access: usize| Access {
                access: code.target.mnemonic(inst(access).op).to_owned(),
                access_at: self.place(code.lines[access].origin),
                is_spill: code.lines[access].is_spill,
                is_from_earlier_iteration: access > wait && code.loop_depth(code.lines[access].offset) > 0,
            };
            Wait {
                instruction: inst(wait).display(code.target).to_string(),
                at: self.place(code.lines[wait..].iter().find_map(|line| line.origin)),
                loop_depth,
                distance,
                access: describe_access(access),
                other_accesses: other_accesses.into_iter().map(describe_access).collect(),
            }
        };
        findings::awaited(code).into_iter().map(describe).collect()
    }
}
