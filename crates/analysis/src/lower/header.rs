//! The declarations of functions, variables and aliases.

use wavec_ir_syntax::{Kind, Node, ast};

use super::{Context, Lower};
use crate::db::{Db, Diagnostic, Item, ItemKind, Namespace, metadata_of, syntax};
use crate::ir::{
    AttrFlags, CallingConvention, Global, GlobalKind, Interned, Linkage, Param, Signature, Symbol, Type,
    Visibility,
};
use crate::spelling::Keyword;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub global: Interned<Global>,
    /// False if `global` is a stand-in, which lets the users of a broken item be analysed.
    pub complete: bool,
    /// Its name is `@7` rather than `@"7"`.
    pub is_numbered: bool,
    pub diagnostics: Vec<Diagnostic>,
}

pub(super) fn external(name: Symbol, kind: GlobalKind) -> Global {
    let (linkage, visibility) = Default::default();
    Global {
        name,
        kind,
        linkage,
        visibility,
        dso_local: false,
        space: 0,
        align: None,
        section: None,
        defined: false,
    }
}

pub(super) fn is_numbered(global: Node) -> bool {
    global.text().as_bytes().get(1).is_some_and(u8::is_ascii_digit)
}

pub(crate) fn header(db: &dyn Db, item: Item) -> Header {
    let tree = syntax(db, item);
    let (root, function) = (tree.root(), ast::Function::of(tree.root()));
    let mut cx = Context::new(db, item.file(db));
    let mut global = external(item.name(db), GlobalKind::Alias(Type::Void));
    let node = function.map(|function| function.header).or(root.child(Kind::Variable));
    let body = function.and_then(|function| function.body);
    let in_body = |error: &wavec_ir_syntax::SyntaxError| {
        body.is_some_and(|body| error.range.start() > body.range().start())
    };
    let complete = node.filter(|_| tree.errors.iter().all(in_body)).is_some_and(|node| {
        global.defined = item.kind(db) == ItemKind::Definition;
        cx.global(node, &mut global).is_ok()
    });
    let is_numbered = root.descendants_of(Kind::Global).next().is_some_and(is_numbered);
    Header { global: Interned::new(global), complete, is_numbered, diagnostics: cx.diagnostics }
}

impl<'a> Context<'a> {
    fn global(&mut self, node: Node<'a>, global: &mut Global) -> Lower<()> {
        let is_function = node.kind() == Kind::Header;
        let space = self.address_space(node.child(Kind::AddressSpace))?;
        global.space = space.unwrap_or_else(|| if is_function { self.module().code_space } else { 0 });
        for word in node.children_of(Kind::Modifier).map(Node::text) {
            global.linkage = Linkage::from_keyword(word).unwrap_or(global.linkage);
            global.visibility = Visibility::from_keyword(word).unwrap_or(global.visibility);
            global.dso_local |= word == "dso_local";
        }
        let hidden = global.visibility != Visibility::Default;
        global.dso_local |= global.linkage.is_local() || (hidden && global.linkage != Linkage::ExternWeak);
        for property in node.children_of(Kind::Property) {
            self.property(property, global)?;
        }
        let Some(name) = node.child(Kind::Global) else { return Err(self.give_up()) };
        if is_function {
            let signature = self.signature(node)?;
            self.check_function(name, global, &signature);
            global.align = global.align.or(signature.attributes.align);
            global.kind = GlobalKind::Function(Interned::new(signature));
        } else {
            self.variable(node, global)?;
        }
        if global.linkage.is_local() && hidden {
            self.error(name.range(), "a private or internal symbol must have default visibility");
        }
        Ok(())
    }

    fn property(&mut self, property: Node<'a>, global: &mut Global) -> Lower<()> {
        let mut parts = property.children();
        match (self.next(&mut parts)?.text(), parts.next()) {
            ("align", Some(number)) => global.align = Some(self.alignment(number)?),
            ("section", Some(name)) => global.section = Some(Symbol::from(&*name.string())),
            ("comdat", named) => {
                let name = named.map_or(global.name, |token| Symbol::from(&*token.name()));
                if self.file.lookup(self.db, Namespace::Comdat, name).is_none() {
                    self.error(property.range(), format!("undefined comdat `${name}`"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn variable(&mut self, node: Node<'a>, global: &mut Global) -> Lower<()> {
        let mut parts = node.children();
        let Some(keyword) = parts.find(|part| part.kind() == Kind::Opcode) else {
            return Err(self.give_up());
        };
        let ty = self.next(&mut parts)?;
        if matches!(keyword.text(), "alias" | "ifunc") {
            // An alias is in the address space of what it names.
            let pointer = parts.eat_type().or_else(|| {
                let mut types = parts.next()?.children().filter(|part| part.kind().is_type());
                types.clone().last().filter(|ty| ty.kind() == Kind::PointerType).or_else(|| types.nth(1))
            });
            global.space = pointer.map(|ty| self.ty(ty)).transpose()?.and_then(Type::space).unwrap_or(0);
            (global.kind, global.defined) = (GlobalKind::Alias(self.ty(ty)?), true);
            return Ok(());
        }
        let has = |word| node.children_of(Kind::Modifier).any(|modifier| modifier.text() == word);
        global.defined = !has("external") && !has("extern_weak");
        global.kind = GlobalKind::Variable {
            ty: self.member(ty)?,
            constant: keyword.text() == "constant",
            externally_initialized: has("externally_initialized"),
            thread_local: has("thread_local"),
        };
        Ok(())
    }

    fn signature(&mut self, header: Node<'a>) -> Lower<Signature> {
        let mut parts = header.children();
        let Some(result_attributes) = parts.find(|part| part.kind() == Kind::Attributes) else {
            return Err(self.give_up());
        };
        let result = self.next(&mut parts)?;
        let ty = self.result_type(result)?;
        let ret = Param { ty, attributes: self.value_attributes(result_attributes, result, ty)? };
        let (mut params, mut variadic) = (Vec::new(), None);
        for parameter in header.child(Kind::Parameters).into_iter().flat_map(Node::children) {
            if parameter.kind() == Kind::Ellipsis {
                variadic = Some(params.len() as u32);
            } else {
                params.push(self.parameter(&mut parameter.children())?);
            }
        }
        let Some(attributes) = parts.find(|part| part.kind() == Kind::Attributes) else {
            return Err(self.give_up());
        };
        let size = parts
            .filter_map(ast::Attachment::of)
            .find(|attachment| attachment.name == "reqd_work_group_size");
        let required_group_size =
            size.and_then(|size| match metadata_of(self.db, self.file, size.value).operands() {
                [x, y, z] => Some([x.as_int()? as u32, y.as_int()? as u32, z.as_int()? as u32]),
                _ => None,
            });
        let (convention, attributes) =
            (convention(header.child(Kind::Convention)), self.attributes(attributes)?);
        Ok(Signature { convention, ret, params, variadic, attributes, required_group_size })
    }

    /// Takes the type and the attributes of a parameter or an argument.
    pub(super) fn parameter(&mut self, parts: &mut wavec_ir_syntax::Children<'a>) -> Lower<Param> {
        let (ty_node, attributes) = (self.next(parts)?, self.next(parts)?);
        let ty = self.parameter_type(ty_node)?;
        Ok(Param { ty, attributes: self.value_attributes(attributes, ty_node, ty)? })
    }

    fn check_function(&mut self, name: Node, global: &Global, signature: &Signature) {
        let is_intrinsic = global.name.starts_with("llvm.");
        let is_kernel = signature.convention == CallingConvention::Kernel;
        let any_param = |flags| signature.params.iter().any(|param| param.attributes.flags.intersects(flags));
        let declared = matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
        let rules = [
            (is_intrinsic && global.defined, "a name that starts with `llvm.` cannot be defined"),
            (!global.defined && !declared, "a declaration must have external or extern_weak linkage"),
            (
                global.defined
                    && matches!(global.linkage, Linkage::ExternWeak | Linkage::Common | Linkage::Appending),
                "a function definition cannot have this linkage",
            ),
            (is_kernel && signature.ret.ty != Type::Void, "a kernel must return void"),
            (
                is_kernel && any_param(AttrFlags::BY_VAL | AttrFlags::STRUCT_RET),
                "a kernel cannot have `byval` or `sret` parameters",
            ),
            (
                signature.convention.is_entry() && signature.variadic.is_some(),
                "a kernel or shader cannot be variadic",
            ),
            (
                !is_intrinsic
                    && (signature
                        .params
                        .iter()
                        .any(|param| matches!(param.ty, Type::Metadata | Type::Token | Type::Label))
                        || signature.ret.ty == Type::Token),
                "only an intrinsic can take metadata, labels or tokens",
            ),
            (
                !is_intrinsic && any_param(AttrFlags::IMM_ARG),
                "only an intrinsic can have `immarg` parameters",
            ),
            (
                signature.attributes.has(AttrFlags::NO_INLINE | AttrFlags::ALWAYS_INLINE),
                "`noinline` and `alwaysinline` exclude each other",
            ),
        ];
        for (_, message) in rules.iter().filter(|rule| rule.0) {
            self.error(name.range(), *message);
        }
    }
}

pub(super) fn convention(node: Option<Node>) -> CallingConvention {
    let Some(node) = node else { return CallingConvention::C };
    let spelling: String = node.children().map(Node::text).collect();
    let word = match spelling.as_str() {
        "cc0" => "ccc",
        "cc8" => "fastcc",
        "cc9" => "coldcc",
        "cc87" => "amdgpu_vs",
        "cc88" => "amdgpu_gs",
        "cc89" => "amdgpu_ps",
        "cc90" => "amdgpu_cs",
        "cc76" | "cc91" | "spir_kernel" => "amdgpu_kernel",
        "cc93" => "amdgpu_hs",
        "cc95" => "amdgpu_ls",
        "cc96" => "amdgpu_es",
        "cc100" => "amdgpu_gfx",
        word => word,
    };
    CallingConvention::from_keyword(word).unwrap_or_else(|| CallingConvention::Other(node.text().into()))
}
