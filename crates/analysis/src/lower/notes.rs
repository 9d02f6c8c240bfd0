//! The metadata attachments that passes read.

use wavec_ir_syntax::{Kind, ast};

use super::function::Lowerer;
use crate::db::{Metadata, metadata_of};
use crate::ir::{Dense, Inst, Interned, Notes, Type, Unroll, space};
use crate::spelling::FLAG_ATTACHMENTS;

pub(super) fn edit_notes(inst: &mut Inst, edit: impl FnOnce(&mut Notes)) {
    let mut notes = inst.notes.map(|notes| notes.get().clone()).unwrap_or_default();
    edit(&mut notes);
    inst.notes = (notes != Notes::default()).then(|| Interned::new(notes));
}

impl<'a> Lowerer<'a> {
    pub(super) fn attach(&mut self, attachment: ast::Attachment<'a>) {
        match attachment.name {
            "dbg" if attachment.value.kind() == Kind::MetadataId => {
                self.source_map.values[self.current.index()].location = attachment.value.id();
            }
            "tbaa" => {}
            _ => self.attach_rarer(attachment),
        }
    }

    #[inline(never)]
    fn attach_rarer(&mut self, attachment: ast::Attachment<'a>) {
        let inst = &mut self.body[self.current];
        let content = || metadata_of(self.cx.db, self.cx.file, attachment.value);
        match attachment.name {
            "range" => match range(content().operands(), inst.ty.scalar()) {
                Ok(range) => edit_notes(inst, |notes| notes.range = range.or(notes.range)),
                Err(message) => _ = self.cx.error(attachment.value.range(), message),
            },
            "fpmath" => match (content().operands(), inst.ty.scalar().is_float()) {
                (&[Metadata::Constant(Type::F32, bits)], true) => {
                    edit_notes(inst, |notes| notes.max_ulp = Some(bits as u32))
                }
                (_, false) if inst.ty.compound().is_none() => {
                    self.cx.error(attachment.value.range(), "`!fpmath` needs a floating-point result");
                }
                _ => {}
            },
            "noalias.addrspace" => {
                edit_notes(inst, |notes| notes.excluded_spaces = excluded_spaces(content()))
            }
            "mmra" => edit_notes(inst, |notes| notes.fenced_spaces = fenced_spaces(content())),
            "llvm.loop" => edit_notes(inst, |notes| notes.unroll = unroll(content())),
            name => {
                inst.flags.extend(FLAG_ATTACHMENTS.iter().find(|entry| entry.0 == name).map(|entry| entry.1))
            }
        }
    }
}

/// The intervals are in signed order, so their hull runs from the first's start to the last's end.
fn range(bounds: &[Metadata], ty: Type) -> Result<Option<(u64, u64)>, String> {
    if bounds.iter().any(|bound| matches!(bound, Metadata::Constant(of, _) if *of != ty)) {
        return Err(format!("the bounds of this `!range` must have the type `{ty}`"));
    }
    let hull = || Some((bounds.first()?.as_int()?, bounds.last()?.as_int()?));
    Ok(hull().filter(|(low, high)| low != high && ty.bits() <= 64 && bounds.len().is_multiple_of(2)))
}

fn excluded_spaces(ranges: Metadata) -> u32 {
    let bounds = ranges.operands().chunks_exact(2).filter_map(|pair| pair[0].as_int().zip(pair[1].as_int()));
    bounds.flat_map(|(low, high)| low..high.min(32)).fold(0, |spaces, space| spaces | 1 << space)
}

/// `!mmra` is one tag, or a tuple of tags.
fn fenced_spaces(tags: Metadata) -> u32 {
    let spaces = std::iter::once(&tags).chain(tags.operands()).map(|tag| match tag.operands() {
        [prefix, name] if prefix.as_str() == Some("amdgpu-synchronize-as") => match name.as_str() {
            Some("local") => 1 << space::LDS,
            Some("global") => 1 << space::GLOBAL,
            _ => 0,
        },
        _ => 0,
    });
    spaces.fold(0, |all, space| all | space)
}

fn unroll(id: Metadata) -> Option<Unroll> {
    let hints = id.operands().iter().filter_map(|hint| {
        let (name, values) = hint.operands().split_first()?;
        Some(match name.as_str()?.strip_prefix("llvm.loop.unroll.")? {
            "disable" => (0, Unroll::Disable),
            "count" => (1, Unroll::Count(values.first()?.as_int()? as u32)),
            "full" => (2, Unroll::Full),
            "enable" => (3, Unroll::Enable),
            "runtime.disable" => (4, Unroll::RuntimeDisable),
            _ => return None,
        })
    });
    hints.min_by_key(|&(precedence, _)| precedence).map(|(_, hint)| hint)
}
