//! The metadata that tells the runtime how to fill a kernel's argument segment.

use wavec_analysis::db::Metadata;
use wavec_analysis::ir::{AttrFlags, Param, Signature, Symbol, Type, space};
use wavec_isa::Feature;

use super::message_pack::{Field, Map, write_array_len, write_map, write_sorted_map};
use crate::abi::{Inputs, kernarg_offsets};
use crate::context::{Context, parse_number};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arguments {
    /// Of the segment, with the hidden arguments.
    pub size: u32,
    pub align: u32,
    /// `.args`, in MessagePack.
    pub(super) encoded: Vec<u8>,
    pub(super) group_size_hint: Option<Vec<u32>>,
}

#[derive(Clone, Copy)]
enum When {
    Always,
    /// The kernel does not promise, with this attribute, to leave it unread.
    Unless(&'static str),
    DynamicLds,
    Printf,
    NoApertureRegisters,
}

type Hidden = (u32, u32, &'static str, When);

const HIDDEN: [Hidden; 23] = [
    (0, 4, "hidden_block_count_x", When::Always),
    (4, 4, "hidden_block_count_y", When::Always),
    (8, 4, "hidden_block_count_z", When::Always),
    (12, 2, "hidden_group_size_x", When::Always),
    (14, 2, "hidden_group_size_y", When::Always),
    (16, 2, "hidden_group_size_z", When::Always),
    (18, 2, "hidden_remainder_x", When::Always),
    (20, 2, "hidden_remainder_y", When::Always),
    (22, 2, "hidden_remainder_z", When::Always),
    (40, 8, "hidden_global_offset_x", When::Always),
    (48, 8, "hidden_global_offset_y", When::Always),
    (56, 8, "hidden_global_offset_z", When::Always),
    (64, 2, "hidden_grid_dims", When::Always),
    (72, 8, "hidden_printf_buffer", When::Printf),
    (80, 8, "hidden_hostcall_buffer", When::Unless("amdgpu-no-hostcall-ptr")),
    (88, 8, "hidden_multigrid_sync_arg", When::Unless("amdgpu-no-multigrid-sync-arg")),
    (96, 8, "hidden_heap_v1", When::Unless("amdgpu-no-heap-ptr")),
    (104, 8, "hidden_default_queue", When::Unless("amdgpu-no-default-queue")),
    (112, 8, "hidden_completion_action", When::Unless("amdgpu-no-completion-action")),
    (120, 4, "hidden_dynamic_lds_size", When::DynamicLds),
    (192, 4, "hidden_private_base", When::NoApertureRegisters),
    (196, 4, "hidden_shared_base", When::NoApertureRegisters),
    (200, 8, "hidden_queue_ptr", When::Unless("amdgpu-no-queue-ptr")),
];

/// Here an argument that is left out is listed as `hidden_none`.
const HIDDEN_IN_VERSION_4: [Hidden; 7] = [
    (0, 8, "hidden_global_offset_x", When::Always),
    (8, 8, "hidden_global_offset_y", When::Always),
    (16, 8, "hidden_global_offset_z", When::Always),
    (24, 8, "hidden_hostcall_buffer", When::Unless("amdgpu-no-hostcall-ptr")),
    (32, 8, "hidden_default_queue", When::Unless("amdgpu-no-default-queue")),
    (40, 8, "hidden_completion_action", When::Unless("amdgpu-no-completion-action")),
    (48, 8, "hidden_multigrid_sync_arg", When::Unless("amdgpu-no-multigrid-sync-arg")),
];

impl Arguments {
    pub fn new(
        signature: &Signature,
        names: &[Option<Symbol>],
        attachments: &[(Symbol, Metadata)],
        inputs: Inputs,
        has_dynamic_lds: bool,
        has_printf: bool,
        context: &Context,
    ) -> Arguments {
        let layout = kernarg_offsets(signature, context);
        let attached =
            |key: &str| attachments.iter().find(|(name, _)| &**name == key).map(|(_, node)| node.operands());
        let mut list = Vec::with_capacity(2048);
        let mut count = signature.params.len();
        for (index, param) in signature.params.iter().enumerate() {
            let opencl = |key| attached(key)?.get(index)?.as_str().filter(|text| !text.is_empty());
            let mut map = describe(param, opencl);
            let name = opencl("kernel_arg_name").or_else(|| Some((*names.get(index)?)?.get()));
            map.extend(name.map(|name| (".name", Field::Text(name))));
            map.push((".offset", Field::Number(layout.offsets[index])));
            map.push((".size", Field::Number(layout.sizes[index])));
            write_map(&mut map, &mut list);
        }

        let attribute = |key| signature.attributes.string(key);
        let is_legacy = context.code_object_version < 5;
        let (table, whole) = if is_legacy { (&HIDDEN_IN_VERSION_4[..], 56) } else { (&HIDDEN[..], 256) };
        let hidden_size = match attribute("amdgpu-no-implicitarg-ptr") {
            Some(_) if !inputs.contains(Inputs::IMPLICIT_ARG_PTR) => 0,
            _ => attribute("amdgpu-implicitarg-num-bytes").and_then(parse_number).unwrap_or(whole),
        };
        for &(offset, size, kind, when) in table.iter().filter(|row| row.0 + row.1 <= hidden_size) {
            let (kind, when) = match offset {
                24 if is_legacy && has_printf => ("hidden_printf_buffer", When::Always),
                _ => (kind, when),
            };
            let is_needed = match when {
                When::Always => true,
                When::Printf => has_printf,
                When::Unless(promise) => attribute(promise).is_none(),
                When::DynamicLds => {
                    has_dynamic_lds || signature.params.iter().any(|param| param.ty == Type::Ptr(space::LDS))
                }
                When::NoApertureRegisters => !context.target.has(Feature::ApertureRegs),
            };
            if is_needed || is_legacy {
                let kind = Field::Text(if is_needed { kind } else { "hidden_none" });
                let offset = Field::Number(layout.implicit.saturating_add(offset));
                write_sorted_map(
                    &[(".offset", offset), (".size", Field::Number(size)), (".value_kind", kind)],
                    &mut list,
                );
                count += 1;
            }
        }
        let mut encoded = Vec::with_capacity(list.len() + 5);
        write_array_len(count, &mut encoded);
        encoded.extend_from_slice(&list);
        let end =
            if hidden_size > 0 { layout.implicit.saturating_add(hidden_size) } else { layout.explicit_end };
        let hint = attached("work_group_size_hint").filter(|sizes| sizes.len() == 3);
        Arguments {
            size: end.checked_next_multiple_of(4).unwrap_or(u32::MAX),
            align: layout.align.max(if hidden_size > 0 { 8 } else { 4 }),
            encoded,
            group_size_hint: hint
                .and_then(|sizes| sizes.iter().map(|size| Some(size.as_int()? as u32)).collect()),
        }
    }
}

/// `opencl` gives the parameter's string in one of clang's `!kernel_arg_*` lists.
fn describe(param: &Param, opencl: impl Fn(&'static str) -> Option<&'static str>) -> Map<'static> {
    let attributes = param.attributes;
    let pointer = match param.ty {
        Type::Ptr(space) if !attributes.has(AttrFlags::BY_REF) => Some(space),
        _ => None,
    };
    let qualifiers = opencl("kernel_arg_type_qual").unwrap_or("");
    let kind = match (opencl("kernel_arg_base_type").unwrap_or(""), pointer) {
        _ if qualifiers.contains("pipe") => "pipe",
        (name, _) if name.starts_with("image") && name.ends_with("_t") => "image",
        ("sampler_t", _) => "sampler",
        ("queue_t", _) => "queue",
        (_, Some(space::LDS)) => "dynamic_shared_pointer",
        (_, Some(_)) => "global_buffer",
        (_, None) => "by_value",
    };
    let mut map = Map::new();
    map.push((".value_kind", Field::Text(kind)));
    map.extend(opencl("kernel_arg_type").map(|name| (".type_name", Field::Text(name))));
    if let (Some(space), "global_buffer" | "dynamic_shared_pointer") = (pointer, kind) {
        let names = ["generic", "global", "region", "local", "constant", "private"];
        map.extend(names.get(space as usize).map(|name| (".address_space", Field::Text(name))));
    }
    if pointer == Some(space::LDS) {
        map.push((".pointee_align", Field::Number(attributes.align.unwrap_or(1) as u32)));
    }
    map.extend(
        opencl("kernel_arg_access_qual")
            .filter(|&access| access != "none")
            .map(|access| (".access", Field::Text(access))),
    );
    if pointer.is_some() && attributes.has(AttrFlags::NO_ALIAS) {
        let access = [(AttrFlags::NO_WRITE, "read_only"), (AttrFlags::NO_READ, "write_only")];
        let access = access.into_iter().find(|&(flag, _)| attributes.has(flag));
        map.extend(access.map(|(_, access)| (".actual_access", Field::Text(access))));
    }
    for key in [".is_const", ".is_restrict", ".is_volatile", ".is_pipe"] {
        if !qualifiers.is_empty() && qualifiers.split(' ').any(|word| Some(word) == key.strip_prefix(".is_"))
        {
            map.push((key, Field::Flag(true)));
        }
    }
    map
}
