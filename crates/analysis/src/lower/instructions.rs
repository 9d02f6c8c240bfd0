//! Instructions, other than calls, phis and memory accesses.

use wavec_ir_syntax::{Children, Kind, Node, Word, ast};

use super::Lower;
use super::function::Lowerer;
use crate::ir::{Args, BinOp, Cast, Flags, Inst, Op, Type};
use crate::spelling::{Keyword, Lexed};
use crate::verify;

impl<'a> Lowerer<'a> {
    /// Fills in the current instruction.
    #[inline(always)]
    pub(super) fn instruction(&mut self, instruction: ast::Instruction<'a>) -> Lower<()> {
        let ast::Instruction { tail, opcode, rest: mut parts, .. } = instruction;
        let (mut flags, mut volatile) = (Flags::empty(), false);
        let mut modifier = tail.or_else(|| parts.eat(Kind::Modifier));
        while let Some(word) = modifier.map(Node::word) {
            flags |= Flags::from_word(word).unwrap_or_default();
            volatile |= word == Word::Volatile;
            modifier = parts.eat(Kind::Modifier);
        }
        if flags.contains(Flags::IN_BOUNDS) {
            flags |= Flags::NSW;
        }
        let lowered = match opcode.word() {
            Word::Call => self.call(&mut parts),
            Word::Phi => self.phi(&mut parts),
            Word::Load | Word::Store | Word::AtomicRmw | Word::CmpXchg | Word::Fence => {
                self.access(opcode, volatile, &mut parts)
            }
            Word::Alloca => self.alloca(&mut parts),
            Word::Br | Word::Switch => self.branch(opcode, &mut parts),
            Word::Ret => self.ret(&mut parts),
            Word::Unreachable => Ok(Inst::new(Op::Unreachable, Type::Void, &[])),
            _ => self.operation(opcode, &mut parts),
        };
        let inst = &mut self.body[self.current];
        *inst = lowered?;
        // An old intrinsic may have become an instruction that takes no flags.
        if !matches!(inst.op, Op::AtomicRmw(..)) {
            inst.flags |= flags;
        }
        for attachment in parts.filter_map(ast::Attachment::of) {
            self.attach(attachment);
        }
        Ok(())
    }

    fn ret(&mut self, parts: &mut Children<'a>) -> Lower<Inst> {
        if parts.clone().next().is_some_and(|ty| ty.text() == "void") {
            return Ok(Inst::new(Op::Ret, Type::Void, &[]));
        }
        Ok(Inst::new(Op::Ret, Type::Void, &[self.operand(parts)?.1]))
    }

    pub(super) fn keyword<K: Keyword>(
        &mut self,
        parts: &mut Children<'a>,
        what: &str,
        find: impl Fn(Node) -> Option<K>,
    ) -> Lower<K> {
        let token = self.cx.next(parts)?;
        find(token).ok_or_else(|| self.cx.unknown(token, what, K::keywords()))
    }

    fn predicate<K: Lexed>(&mut self, parts: &mut Children<'a>) -> Lower<K> {
        self.keyword(parts, "unknown predicate", |token| K::from_word(token.word()))
    }

    /// What may also be a constant expression.
    pub(super) fn operation(&mut self, opcode: Node<'a>, parts: &mut Children<'a>) -> Lower<Inst> {
        let word = opcode.word();
        if let Some(op) = BinOp::from_word(word) {
            return self.pair(Op::Binary(op), parts);
        }
        let op = match word {
            Word::GetElementPtr => return self.gep(opcode, parts),
            Word::ICmp | Word::FCmp => {
                let op = match word {
                    Word::ICmp => Op::ICmp(self.predicate(parts)?),
                    _ => Op::FCmp(self.predicate(parts)?),
                };
                let inst = self.pair(op, parts)?;
                return Ok(Inst { ty: verify::with_scalar(inst.ty, Type::I1), ..inst });
            }
            Word::ExtractValue | Word::InsertValue => {
                return self.aggregate_access(word == Word::InsertValue, parts);
            }
            Word::Select => Op::Select,
            Word::ExtractElement => Op::ExtractElement,
            Word::InsertElement => Op::InsertElement,
            Word::ShuffleVector => Op::Shuffle,
            Word::FNeg => Op::FNeg,
            Word::Freeze => Op::Freeze,
            _ => match Cast::from_word(word) {
                Some(cast) => {
                    let (value, ty) = (self.operand(parts)?.1, self.cx.next(parts)?);
                    return Ok(Inst::new(Op::Cast(cast), self.cx.parameter_type(ty)?, &[value]));
                }
                None => return self.foreign(opcode, parts),
            },
        };
        let (mut types, mut args) = ([Type::Void; 3], Args::new());
        while args.len() < types.len() && parts.peek().is_some_and(Kind::is_type) {
            let (ty, value) = self.operand(parts)?;
            types[args.len()] = ty;
            args.push(value);
        }
        let ty = match op {
            Op::Select => types[1],
            Op::ExtractElement => verify::shape(types[0]).0,
            Op::Shuffle => verify::with_scalar(types[2], verify::shape(types[0]).0),
            _ => types[0],
        };
        Ok(Inst { args, ..Inst::new(op, ty, &[]) })
    }

    /// Two operands of one type. A constant expression repeats the type.
    fn pair(&mut self, op: Op, parts: &mut Children<'a>) -> Lower<Inst> {
        let (ty, left) = self.operand(parts)?;
        let right = if self.in_constant {
            self.operand(parts)?.1
        } else {
            let right = self.cx.next(parts)?;
            self.value(right, ty)?
        };
        Ok(Inst::new(op, ty, &[left, right]))
    }

    fn gep(&mut self, opcode: Node<'a>, parts: &mut Children<'a>) -> Lower<Inst> {
        let source = self.cx.next(parts)?;
        let source = self.cx.ty(source)?;
        let (mut ty, base) = self.operand(parts)?;
        if verify::shape(ty).0.space().is_none() {
            return Err(self.cx.error(opcode.range(), format!("the base must be a pointer, not `{ty}`")));
        }
        let mut args = Args::from_slice(&[base]);
        while parts.peek().is_some_and(Kind::is_type) {
            let (index_type, index) = self.operand(parts)?;
            if verify::shape(ty).1.is_none() {
                ty = verify::with_scalar(index_type, ty);
            }
            args.push(index);
        }
        Ok(Inst { args, ..Inst::new(Op::Gep(source), ty, &[]) })
    }

    #[inline(never)]
    fn aggregate_access(&mut self, inserts: bool, parts: &mut Children<'a>) -> Lower<Inst> {
        let (whole, aggregate) = self.operand(parts)?;
        let (mut member, mut args) = (whole, Args::from_slice(&[aggregate]));
        if inserts {
            args.push(self.operand(parts)?.1);
        }
        while let Some(token) = parts.eat(Kind::Integer) {
            let index = u64::from(self.cx.number::<u32>(token)?);
            member = verify::aggregate_member(member, index)
                .map_err(|message| self.cx.error(token.range(), message))?;
            args.push(self.body.bits(Type::I32, index));
        }
        Ok(if inserts {
            Inst::new(Op::InsertValue, whole, &args)
        } else {
            Inst::new(Op::ExtractValue, member, &args)
        })
    }

    fn branch(&mut self, opcode: Node<'a>, parts: &mut Children<'a>) -> Lower<Inst> {
        let args = self.operands_and_targets(parts)?;
        let op = match (opcode.word(), args.len()) {
            (Word::Switch, _) => Op::Switch,
            (_, 0) => Op::Br,
            _ => Op::CondBr,
        };
        Ok(Inst { args, ..Inst::new(op, Type::Void, &[]) })
    }

    /// Adds an edge to each block that is named, and returns the typed operands.
    fn operands_and_targets(&mut self, parts: &mut Children<'a>) -> Lower<Args> {
        let (mut args, mut result) = (Args::new(), Ok(()));
        loop {
            if let Some(token) = parts.eat(Kind::BlockName) {
                let target = self.block_named(token).map(|target| self.body.add_edge(self.block, target));
                result = result.and(target);
            } else if parts.peek().is_some_and(Kind::is_type) {
                args.push(self.operand(parts)?.1);
            } else {
                return result.map(|()| args);
            }
        }
    }

    /// Keeps the operands, the edges and the type, which is all that the analyses need.
    #[cold]
    fn foreign(&mut self, opcode: Node<'a>, parts: &mut Children<'a>) -> Lower<Inst> {
        let mut inst = Inst::new(Op::Foreign(opcode.text().into()), Type::Void, &[]);
        match opcode.word() {
            Word::Invoke | Word::CallBr => inst = Inst { op: inst.op, ..self.call(parts)? },
            Word::VaArg | Word::LandingPad => {
                if opcode.word() == Word::VaArg {
                    inst.args.push(self.operand(parts)?.1);
                }
                let ty = self.cx.next(parts)?;
                inst.ty = self.cx.parameter_type(ty)?;
            }
            word @ (Word::CatchPad
            | Word::CleanupPad
            | Word::CatchSwitch
            | Word::CatchRet
            | Word::CleanupRet) => {
                let parent = self.cx.next(parts)?;
                inst.args.push(self.value(parent, Type::Token)?);
                inst.ty =
                    if matches!(word, Word::CatchRet | Word::CleanupRet) { Type::Void } else { Type::Token };
            }
            _ => {}
        }
        inst.args.extend(self.operands_and_targets(parts)?);
        Ok(inst)
    }
}
