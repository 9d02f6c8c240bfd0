//! Loads, stores, atomics, fences and allocas.

use wavec_ir_syntax::{Children, Kind, Node, Word};

use super::Lower;
use super::function::Lowerer;
use crate::ir::{Access, Flags, Inst, Interned, Notes, Op, Ordering, RmwOp, Scope, Symbol, Type};
use crate::spelling::Keyword;

impl<'a> Lowerer<'a> {
    pub(super) fn access(
        &mut self,
        opcode: Node<'a>,
        volatile: bool,
        parts: &mut Children<'a>,
    ) -> Lower<Inst> {
        let word = opcode.word();
        let rmw: Option<RmwOp> = if word == Word::AtomicRmw {
            Some(self.keyword(parts, "unknown operation", |token| RmwOp::from_keyword(token.text()))?)
        } else {
            None
        };
        let mut inst = Inst::new(Op::Poison, Type::Void, &[]);
        if word == Word::Load {
            let ty = self.cx.next(parts)?;
            inst.ty = self.cx.parameter_type(ty)?;
        }
        let mut accessed = inst.ty;
        while parts.peek().is_some_and(Kind::is_type) {
            let (ty, value) = self.operand(parts)?;
            if inst.args.len() == usize::from(word != Word::Store) {
                accessed = ty;
            }
            inst.args.push(value);
        }
        let mut access = Access { volatile, ..Access::default() };
        if let Some(name) =
            parts.eat(Kind::SyncScope).and_then(|scope| scope.child(Kind::String)).map(Node::string)
        {
            let narrow = if name == "one-as" {
                Some("")
            } else {
                name.strip_suffix("-one-as").filter(|rest| !rest.is_empty())
            };
            access.scope = Scope::from_keyword(narrow.unwrap_or(&name)).unwrap_or(Scope::Other);
            access.one_space = narrow.is_some();
            if access.scope == Scope::Other {
                inst.notes =
                    Some(Interned::new(Notes { scope_name: Some(Symbol::from(&*name)), ..Notes::default() }));
            }
        }
        let mut ordering =
            || parts.eat(Kind::Word).and_then(|word| Ordering::from_keyword(word.text())).unwrap_or_default();
        access.ordering = ordering();
        let on_failure = ordering();
        let align = match (self.written_alignment(parts)?, word) {
            (Some(align), _) => align,
            (None, Word::Load | Word::Store) if access.ordering != Ordering::NotAtomic => {
                return Err(self
                    .cx
                    .error(opcode.range(), format!("an atomic {} needs an `align`", opcode.text())));
            }
            (None, Word::Load | Word::Store) => accessed.align(),
            (None, _) => accessed.store_size().next_power_of_two(),
        };
        access.align_log2 = align.trailing_zeros() as u8;
        (inst.op, inst.ty) = match (word, rmw) {
            (Word::Load, _) => (Op::Load(access), accessed),
            (Word::Store, _) => {
                inst.args.reverse();
                (Op::Store(access), Type::Void)
            }
            (Word::CmpXchg, _) => {
                (Op::CmpXchg(access, on_failure), Type::structure(None, vec![accessed, Type::I1], false))
            }
            (_, Some(op)) => {
                inst.flags = self.unsafe_atomic_flags(accessed);
                (Op::AtomicRmw(op, access), accessed)
            }
            _ => (Op::Fence(access), Type::Void),
        };
        Ok(inst)
    }

    /// What the old function attribute promised is now said on each float atomic.
    fn unsafe_atomic_flags(&self, ty: Type) -> Flags {
        let promised = self.body.signature().attributes.string("amdgpu-unsafe-fp-atomics") == Some("true");
        match promised && ty.scalar().is_float() {
            true => Flags::NO_FINE_GRAINED_MEMORY | Flags::NO_REMOTE_MEMORY | Flags::IGNORE_DENORMAL_MODE,
            false => Flags::empty(),
        }
    }

    fn written_alignment(&mut self, parts: &mut Children<'a>) -> Lower<Option<u64>> {
        let number = parts.eat(Kind::Property).and_then(|property| property.child(Kind::Integer));
        number.map(|number| self.cx.alignment(number)).transpose()
    }

    #[inline(never)]
    pub(super) fn alloca(&mut self, parts: &mut Children<'a>) -> Lower<Inst> {
        let ty = self.cx.next(parts)?;
        let ty = self.cx.member(ty)?;
        let has_count = parts.peek().is_some_and(Kind::is_type);
        let count = if has_count { self.operand(parts)?.1 } else { self.body.bits(Type::I32, 1) };
        if let Some(extra) = parts.eat_type() {
            return Err(self.cx.error(extra.range(), "an alloca takes one count"));
        }
        // Without an `align`, an alloca has its type's preferred alignment, which for aggregates is 8.
        let preferred = if ty.is_aggregate() { ty.align().max(8) } else { ty.align() };
        let space = parts.eat(Kind::AddressSpace);
        let align_log2 = self.written_alignment(parts)?.unwrap_or(preferred).trailing_zeros() as u8;
        let space = self.cx.address_space(space.or_else(|| parts.eat(Kind::AddressSpace)))?;
        Ok(Inst::new(Op::Alloca { ty, align_log2 }, Type::Ptr(space.unwrap_or(0)), &[count]))
    }
}
