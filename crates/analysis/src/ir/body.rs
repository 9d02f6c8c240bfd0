//! A function's blocks and instructions, or a global's initializer.

use std::ops::{Index, IndexMut};

use la_arena::{Arena, Idx, RawIdx};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Args, Global, Inst, Interned, Op, Signature, Type, Value, bit_mask, sign_extend};

pub type BlockId = Idx<Block>;

/// Most functions have at most this many integer constants, so that their table never grows.
const USUAL_INTEGERS: usize = 28;

/// `preds` and `succs` have one entry for each edge, so a block can be listed twice.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// Phis first, the terminator last.
    pub insts: Vec<Value>,
    pub preds: SmallVec<[BlockId; 2]>,
    pub succs: SmallVec<[BlockId; 2]>,
}

/// `SmallVec::clone` would push the elements one by one.
impl Clone for Block {
    fn clone(&self) -> Block {
        let (preds, succs) = (SmallVec::from_slice(&self.preds), SmallVec::from_slice(&self.succs));
        Block { insts: self.insts.clone(), preds, succs }
    }
}

/// There are no use lists. A pass calls [`Body::replace`] and [`Body::remove`] as it goes, reads
/// arguments through [`Body::resolve`], and ends with one [`Body::sweep`].
#[derive(Clone, Debug)]
pub struct Body {
    pub global: Interned<Global>,
    pub params: Vec<Value>,
    pub insts: Arena<Inst>,
    /// The first is the entry, which has no predecessor.
    pub blocks: Arena<Block>,
    /// The initializer of a variable, or the aliasee of an alias.
    pub initializer: Option<Value>,
    constants: FxHashMap<(Op, Type, Args), Value>,
    /// The commonest of them, which are cheaper to find under a key of their own.
    integers: FxHashMap<(u64, u32), Value>,
}

impl PartialEq for Body {
    fn eq(&self, other: &Body) -> bool {
        self.global == other.global
            && self.params == other.params
            && self.initializer == other.initializer
            && self.blocks == other.blocks
            && self.insts == other.insts
    }
}

impl Eq for Body {}

/// Positions in side tables, for [`Value`] and [`BlockId`].
pub trait Dense: Copy {
    fn index(self) -> usize;
    fn from_index(index: usize) -> Self;
}

impl<T> Dense for Idx<T> {
    #[inline]
    fn index(self) -> usize {
        self.into_raw().into_u32() as usize
    }

    #[inline]
    fn from_index(index: usize) -> Self {
        Idx::from_raw(RawIdx::from_u32(index as u32))
    }
}

impl Body {
    pub const ENTRY: BlockId = Idx::from_raw(RawIdx::from_u32(0));

    /// A body with the parameters of `global`, if it is a function, and no blocks.
    pub fn new(global: Interned<Global>) -> Body {
        let mut insts = Arena::new();
        let integer_room = if global.signature().is_some() { USUAL_INTEGERS } else { 0 };
        let params = global.signature().map_or(&[][..], |signature| &signature.params);
        let params =
            (0..).zip(params).map(|(i, param)| insts.alloc(Inst::new(Op::Param(i), param.ty, &[]))).collect();
        Body {
            global,
            params,
            insts,
            blocks: Arena::new(),
            initializer: None,
            constants: FxHashMap::default(),
            integers: FxHashMap::with_capacity_and_hasher(integer_room, FxBuildHasher),
        }
    }

    /// A copy with room for what passes add, which saves moving all instructions.
    pub fn working_copy(&self) -> Body {
        let mut insts = Arena::with_capacity(2 * self.insts.len() + 64);
        insts.alloc_many(self.insts.values().cloned());
        Body {
            insts,
            params: self.params.clone(),
            blocks: self.blocks.clone(),
            constants: self.constants.clone(),
            integers: self.integers.clone(),
            ..*self
        }
    }

    #[inline]
    pub fn signature(&self) -> &'static Signature {
        self.global.signature().expect("the body is a function's")
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.alloc(Block::default())
    }

    /// All blocks, without a borrow of the body.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.blocks.len()).map(BlockId::from_index)
    }

    /// The instructions of all blocks, in the order of the blocks.
    #[inline]
    pub fn placed(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| &block.insts).copied()
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> Value {
        *self[block].insts.last().expect("a block ends in a terminator")
    }

    #[inline]
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let live = self[block].insts.iter().copied().filter(|&value| self[value].block.is_some());
        live.take_while(|&value| self[value].is_phi())
    }

    /// The one value for a constant or constant expression, so that equal constants are equal values.
    pub fn constant(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let (Op::Const(bits), Type::Int(width)) = (op, ty) {
            return self.integer(width, bits);
        }
        let add = || self.insts.alloc(Inst::new(op, ty, args));
        *self.constants.entry((op, ty, Args::from_slice(args))).or_insert_with(add)
    }

    fn integer(&mut self, width: u32, bits: u64) -> Value {
        self.integers.get(&(bits, width)).copied().unwrap_or_else(|| self.add_integer(width, bits))
    }

    #[inline(never)]
    fn add_integer(&mut self, width: u32, bits: u64) -> Value {
        let value = self.insts.alloc(Inst::new(Op::Const(bits), Type::Int(width), &[]));
        self.integers.insert((bits, width), value);
        value
    }

    /// The scalar with these bits, cut to its width, or the vector of that scalar.
    #[inline]
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        if let Type::Int(width) = ty {
            self.integer(width, bits & bit_mask(width))
        } else {
            self.non_integer(ty, bits)
        }
    }

    fn non_integer(&mut self, ty: Type, bits: u64) -> Value {
        let scalar = self.constant(Op::Const(bits & bit_mask(ty.scalar().bits())), ty.scalar(), &[]);
        match ty {
            Type::Vector(_, len) => self.constant(Op::Build, ty, &Args::from_elem(scalar, len as usize)),
            _ => scalar,
        }
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.bits() == 0 { self.constant(Op::Zero, ty, &[]) } else { self.bits(ty, 0) }
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.constant(Op::Poison, ty, &[])
    }

    /// The bits of a scalar constant of at most 64 bits.
    #[inline]
    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) if self[value].ty.bits() <= 64 => Some(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i64> {
        self.as_const(value).map(|bits| sign_extend(bits, self[value].ty.bits()))
    }

    /// True for constants and constant expressions.
    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self[value].block.is_none() && !matches!(self[value].op, Op::Param(_) | Op::Replaced)
    }

    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Undef | Op::Poison)
    }

    /// The function that a call names directly.
    pub fn callee(&self, call: Value) -> Option<&'static Global> {
        match (self[call].op, self[call].args.first().map(|&callee| self[callee].op)) {
            (Op::Call(_), Some(Op::Global(global))) => Some(global.get()),
            _ => None,
        }
    }

    /// Removes the placed instruction `old` and makes its uses mean `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert_ne!(old, new);
        let inst = &mut self[old];
        (inst.op, inst.block) = (Op::Replaced, None);
        inst.args = Args::from_slice(&[new]);
    }

    /// Removes a placed instruction that has no uses.
    #[inline]
    pub fn remove(&mut self, value: Value) {
        let inst = &mut self[value];
        (inst.op, inst.block) = (Op::Poison, None);
        inst.args.clear();
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while matches!(self[value].op, Op::Replaced) {
            value = self[value].args[0];
        }
        value
    }

    #[inline(always)]
    pub fn resolve_args(&mut self, value: Value) {
        if self[value].args.iter().any(|&arg| matches!(self[arg].op, Op::Replaced)) {
            self.follow_replacements(value);
        }
    }

    #[inline(never)]
    fn follow_replacements(&mut self, value: Value) {
        for i in 0..self[value].args.len() {
            let mut link = self[value].args[i];
            if !matches!(self[link].op, Op::Replaced) {
                continue;
            }
            let end = self.resolve(link);
            self[value].args[i] = end;
            // Shorten the chain, so that a series of replacements stays linear.
            while link != end {
                link = std::mem::replace(&mut self[link].args[0], end);
            }
        }
    }

    /// Drops from each block the instructions that are no longer in it, and resolves all arguments.
    pub fn sweep(&mut self) {
        for block in self.block_ids() {
            let mut insts = std::mem::take(&mut self[block].insts);
            insts.retain(|&value| {
                let stays = self[value].block == Some(block);
                if stays {
                    self.resolve_args(value);
                }
                stays
            });
            self[block].insts = insts;
        }
    }

    /// The number of uses of each value by placed instructions.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.insts.len()];
        self.placed().for_each(|value| self[value].args.iter().for_each(|arg| counts[arg.index()] += 1));
        counts
    }
}

macro_rules! index_by {
    ($id:ty, $item:ty, $arena:ident) => {
        impl Index<$id> for Body {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$arena[id]
            }
        }

        impl IndexMut<$id> for Body {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$arena[id]
            }
        }
    };
}
index_by!(Value, Inst, insts);
index_by!(BlockId, Block, blocks);
