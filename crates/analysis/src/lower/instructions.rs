//! Instructions, other than calls, phis and memory accesses.

use wavec_ir_syntax::{Children, Kind, Node, ast};

use super::Lower;
use super::function::Lowerer;
use crate::ir::{Args, BinOp, Cast, Flags, Inst, Op, Type};
use crate::spelling::Keyword;
use crate::verify;

impl<'a> Lowerer<'a> {
    pub(super) fn instruction(&mut self, instruction: ast::Instruction<'a>) -> Lower<Inst> {
        let ast::Instruction { tail, opcode, rest: mut parts, .. } = instruction;
        let (mut flags, mut volatile) = (Flags::empty(), false);
        for word in tail.into_iter().chain(std::iter::from_fn(|| parts.eat(Kind::Modifier))).map(Node::text) {
            flags |= Flags::from_keyword(word).unwrap_or_default();
            volatile |= word == "volatile";
        }
        if flags.contains(Flags::IN_BOUNDS) {
            flags |= Flags::NSW;
        }
        let mut inst = match opcode.text() {
            "call" => self.call(&mut parts)?,
            "phi" => self.phi(&mut parts)?,
            "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => {
                self.access(opcode, volatile, &mut parts)?
            }
            "alloca" => self.alloca(&mut parts)?,
            "br" | "switch" => self.branch(opcode, &mut parts)?,
            "ret" if parts.clone().next().is_some_and(|ty| ty.text() == "void") => {
                Inst::new(Op::Ret, Type::Void, &[])
            }
            "ret" => Inst::new(Op::Ret, Type::Void, &[self.operand(&mut parts)?.1]),
            "unreachable" => Inst::new(Op::Unreachable, Type::Void, &[]),
            _ => self.operation(opcode, &mut parts)?,
        };
        // An old intrinsic may have become an instruction that takes no flags.
        if !matches!(inst.op, Op::AtomicRmw(..)) {
            inst.flags |= flags;
        }
        for attachment in parts.filter_map(ast::Attachment::of) {
            self.attach(attachment, &mut inst);
        }
        Ok(inst)
    }

    pub(super) fn keyword<K: Keyword>(&mut self, parts: &mut Children<'a>, what: &str) -> Lower<K> {
        let token = self.cx.next(parts)?;
        K::from_keyword(token.text()).ok_or_else(|| self.cx.unknown(token, what, K::keywords()))
    }

    /// What may also be a constant expression.
    pub(super) fn operation(&mut self, opcode: Node<'a>, parts: &mut Children<'a>) -> Lower<Inst> {
        let word = opcode.text();
        if let Some(op) = BinOp::from_keyword(word) {
            return self.pair(Op::Binary(op), parts);
        }
        let op = match word {
            "getelementptr" => return self.gep(opcode, parts),
            "icmp" | "fcmp" => {
                let op = match word {
                    "icmp" => Op::ICmp(self.keyword(parts, "unknown predicate")?),
                    _ => Op::FCmp(self.keyword(parts, "unknown predicate")?),
                };
                let inst = self.pair(op, parts)?;
                return Ok(Inst { ty: verify::with_scalar(inst.ty, Type::I1), ..inst });
            }
            "extractvalue" | "insertvalue" => return self.aggregate_access(word == "insertvalue", parts),
            "select" => Op::Select,
            "extractelement" => Op::ExtractElement,
            "insertelement" => Op::InsertElement,
            "shufflevector" => Op::Shuffle,
            "fneg" => Op::FNeg,
            "freeze" => Op::Freeze,
            _ => match Cast::from_keyword(word) {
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
        Ok(Inst::new(op, ty, &args))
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
        let op = match (opcode.text(), args.len()) {
            ("switch", _) => Op::Switch,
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
    fn foreign(&mut self, opcode: Node<'a>, parts: &mut Children<'a>) -> Lower<Inst> {
        let mut inst = Inst::new(Op::Foreign(opcode.text().into()), Type::Void, &[]);
        match opcode.text() {
            "invoke" | "callbr" => inst = Inst { op: inst.op, ..self.call(parts)? },
            "va_arg" | "landingpad" => {
                if opcode.text() == "va_arg" {
                    inst.args.push(self.operand(parts)?.1);
                }
                let ty = self.cx.next(parts)?;
                inst.ty = self.cx.parameter_type(ty)?;
            }
            word @ ("catchpad" | "cleanuppad" | "catchswitch" | "catchret" | "cleanupret") => {
                let parent = self.cx.next(parts)?;
                inst.args.push(self.value(parent, Type::Token)?);
                inst.ty = if word.ends_with("ret") { Type::Void } else { Type::Token };
            }
            _ => {}
        }
        inst.args.extend(self.operands_and_targets(parts)?);
        Ok(inst)
    }
}
