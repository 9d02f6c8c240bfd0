//! The note in which an HSA code object describes its kernels.

use wavec_isa::{AgprKind, Feature, Generation};

use super::message_pack::{Field, Map, write_array_len, write_map};
use super::{Arguments, Entry, Module};
use crate::context::{Os, parse_number};

const NT_AMDGPU_METADATA: u32 = 32;

impl Module<'_> {
    pub(super) fn target_id(&self) -> String {
        let triple = if self.platform.os == Os::Hsa { "amdgcn-amd-amdhsa" } else { "amdgcn-unknown-unknown" };
        format!("{triple}--{}", self.platform.target)
    }

    /// In MessagePack.
    pub(super) fn metadata(&self) -> Vec<u8> {
        let described = self.functions().filter_map(|(symbol, function)| {
            let entry = function.entry.as_ref()?;
            Some((symbol.name, entry, entry.arguments?))
        });
        let described: Vec<_> = described.collect();
        let mut kernels =
            Vec::with_capacity(described.iter().map(|kernel| kernel.2.encoded.len() + 512).sum());
        write_array_len(described.len(), &mut kernels);
        described
            .into_iter()
            .for_each(|(name, entry, arguments)| write_kernel(&name, entry, arguments, &mut kernels));
        let minor = if self.platform.code_object_version < 5 { 1 } else { 2 };
        let mut out = Vec::with_capacity(kernels.len() + 128);
        let (target, version) = (self.target_id(), [1, minor]);
        let mut map = vec![
            ("amdhsa.kernels", Field::Encoded(&kernels)),
            ("amdhsa.target", Field::Text(&target)),
            ("amdhsa.version", Field::Numbers(&version)),
        ];
        if !self.printf_formats.is_empty() {
            map.push(("amdhsa.printf", Field::Texts(self.printf_formats)));
        }
        write_map(&mut map, &mut out);
        out
    }

    /// The contents of `.note`.
    pub(super) fn note(&self) -> Vec<u8> {
        const OWNER: &[u8] = b"AMDGPU\0";
        let metadata = self.metadata();
        let mut note = Vec::with_capacity(metadata.len() + 24);
        note.extend(
            [OWNER.len() as u32, metadata.len() as u32, NT_AMDGPU_METADATA]
                .into_iter()
                .flat_map(u32::to_le_bytes),
        );
        for part in [OWNER, &metadata] {
            note.extend_from_slice(part);
            note.resize(note.len().next_multiple_of(4), 0);
        }
        note
    }
}

fn write_kernel(name: &str, entry: &Entry, arguments: &Arguments, out: &mut Vec<u8>) {
    let (target, signature) = (entry.target(), entry.signature);
    let attribute = |key| signature.attributes.string(key);
    let numbers = |key| attribute(key)?.split(',').map(parse_number).collect::<Option<Vec<u32>>>();
    let (symbol, most_groups) = (format!("{name}.kd"), numbers("amdgpu-max-num-workgroups"));
    let cluster = numbers("amdgpu-cluster-dims")
        .filter(|sizes| sizes.len() == 3 && sizes.iter().all(|size| (1..1024).contains(size)));
    let mut map = Map::from_slice(&[
        (".name", Field::Text(name)),
        (".symbol", Field::Text(&symbol)),
        (".args", Field::Encoded(&arguments.encoded)),
        (".kernarg_segment_align", Field::Number(arguments.align)),
        (".kernarg_segment_size", Field::Number(arguments.size)),
        (".group_segment_fixed_size", Field::Number(entry.lds_size)),
        (".private_segment_fixed_size", Field::Number(entry.resources.stack as u32)),
        (".max_flat_workgroup_size", Field::Number(entry.context.max_flat_group_size)),
        (".wavefront_size", Field::Number(target.wave_size())),
        (".sgpr_count", Field::Number(entry.total_sgprs())),
        (".vgpr_count", Field::Number(entry.total_vgprs())),
        (".sgpr_spill_count", Field::Number(entry.usage.spilled_sgprs)),
        (".vgpr_spill_count", Field::Number(entry.usage.spilled_vgprs)),
    ]);
    if target.agpr_kind() != AgprKind::None {
        map.push((".agpr_count", Field::Number(entry.resources.agprs)));
    }
    map.extend(
        signature.required_group_size.as_ref().map(|sizes| (".reqd_workgroup_size", Field::Numbers(sizes))),
    );
    map.extend(
        arguments.group_size_hint.as_ref().map(|sizes| (".workgroup_size_hint", Field::Numbers(sizes))),
    );
    map.extend(
        cluster
            .as_ref()
            .filter(|_| target.has(Feature::Clusters))
            .map(|sizes| (".cluster_dims", Field::Numbers(sizes))),
    );
    let keys = [".max_num_workgroups_x", ".max_num_workgroups_y", ".max_num_workgroups_z"];
    let most_groups = keys.into_iter().zip(most_groups.into_iter().flatten());
    map.extend(
        most_groups
            .filter(|(_, most)| (1..u32::MAX).contains(most))
            .map(|(key, most)| (key, Field::Number(most))),
    );
    if entry.context.code_object_version >= 5 {
        map.push((".uses_dynamic_stack", Field::Flag(entry.resources.dynamic_stack)));
        if attribute("uniform-work-group-size").is_some_and(|value| value != "false") {
            map.push((".uniform_work_group_size", Field::Number(1)));
        }
        if target.generation() >= Generation::Gfx10 && !target.has(Feature::Gfx1250Insts) {
            map.push((".workgroup_processor_mode", Field::Number(target.is_wgp_mode().into())));
        }
    }
    write_map(&mut map, out);
}
