//! Clusters of workgroups, and barriers other than the workgroup's own.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BinOp, Value};
use wavec_isa::{Feature, Mods, Op, Reg, hwreg};

use crate::abi;
use crate::mir::Operand::{self, Const};
use crate::select::Selector;

const M0: Operand = Operand::Reg(Reg::M0, 1);
/// Holds the workgroup's place in its cluster, and the cluster's size, in fields of four bits.
const CLUSTER_INFO: Operand = Operand::Reg(Reg::TTMP0.offset(6), 1);
const FLAT_ID_FIELD: u16 = hwreg::field(hwreg::IB_STATUS_2, 21, 4);
/// Zero if the dispatch has no clusters.
const CLUSTER_FIELD: u16 = hwreg::field(hwreg::IB_STATUS_2, 6, 4);

impl Selector<'_> {
    /// With clusters, the architected register holds the cluster's id.
    pub fn group_id_in_cluster(&mut self, input: abi::Inputs) -> Operand {
        let (cluster, axis) = (self.input(input), (input.bits() / abi::Inputs::GROUP_ID_X.bits()).ilog2());
        if self.body.signature().attributes.string("amdgpu-cluster-dims") == Some("0,0,0") {
            return cluster;
        }
        let [within, last] = [0, 12].map(|first| self.bit_field(CLUSTER_INFO, first + 4 * axis, 4, false));
        let size = self.add(last, Const(1));
        let first = self.multiply(cluster, size);
        let id = self.add(first, within);
        let field =
            self.emit_with(Op::S_GETREG_B32, &[], Mods { imm: CLUSTER_FIELD.into(), ..Mods::default() });
        self.emit(Op::S_CMP_EQ_U32, &[field, Const(0)]);
        self.choose_on_scc([cluster, id], 1)
    }

    /// Four bits of what the hardware says about the cluster.
    fn cluster_field(&mut self, index: u32) -> Option<Operand> {
        self.target.has(Feature::Clusters).then(|| self.bit_field(CLUSTER_INFO, 4 * index, 4, false))
    }

    /// An instruction on the barrier that argument 0 points to. Argument 1, if any, counts its members.
    fn on_named_barrier(&mut self, op: Op, value: Value) -> Operand {
        let address = self.arg(value, 0);
        let address = self.scalar(address);
        let mut control = self.bit_field(address, 4, 6, false);
        if self.args(value).len() > 1 {
            let members = self.arg(value, 1);
            let members = self.scalar(members);
            let members = self.bitwise(BinOp::And, members, Const(63));
            let members = self.shift(BinOp::Shl, members, Const(16));
            control = self.bitwise(BinOp::Or, control, members);
        }
        self.on_barrier(op, control)
    }

    fn on_barrier(&mut self, op: Op, control: Operand) -> Operand {
        self.set_m0(control);
        self.fenced(|this| this.emit(op, &[M0]))
    }

    pub fn cluster(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        use Intrinsic as I;
        Some(match intrinsic {
            I::AMDGCN_CLUSTER_WORKGROUP_ID_X => self.cluster_field(0)?,
            I::AMDGCN_CLUSTER_WORKGROUP_ID_Y => self.cluster_field(1)?,
            I::AMDGCN_CLUSTER_WORKGROUP_ID_Z => self.cluster_field(2)?,
            I::AMDGCN_CLUSTER_WORKGROUP_MAX_ID_X => self.cluster_field(3)?,
            I::AMDGCN_CLUSTER_WORKGROUP_MAX_ID_Y => self.cluster_field(4)?,
            I::AMDGCN_CLUSTER_WORKGROUP_MAX_ID_Z => self.cluster_field(5)?,
            I::AMDGCN_CLUSTER_WORKGROUP_MAX_FLAT_ID => self.cluster_field(6)?,
            I::AMDGCN_CLUSTER_WORKGROUP_FLAT_ID if self.target.has(Feature::Clusters) => {
                self.read_special(Op::S_GETREG_B32, FLAT_ID_FIELD.into())
            }
            I::AMDGCN_S_BARRIER_INIT => self.on_named_barrier(Op::S_BARRIER_INIT, value),
            I::AMDGCN_S_BARRIER_JOIN => self.on_named_barrier(Op::S_BARRIER_JOIN, value),
            I::AMDGCN_S_BARRIER_SIGNAL_VAR => self.on_named_barrier(Op::S_BARRIER_SIGNAL, value),
            I::AMDGCN_S_WAKEUP_BARRIER => self.on_named_barrier(Op::S_WAKEUP_BARRIER, value),
            I::AMDGCN_S_GET_NAMED_BARRIER_STATE => self.on_named_barrier(Op::S_GET_BARRIER_STATE, value),
            I::AMDGCN_S_GET_BARRIER_STATE => {
                let id = self.arg(value, 0);
                self.on_barrier(Op::S_GET_BARRIER_STATE, id)
            }
            I::AMDGCN_S_BARRIER_LEAVE => self.fenced(|this| this.push_imm(Op::S_BARRIER_LEAVE, 0)),
            _ => return None,
        })
    }
}
