//! The kinds of tokens and nodes.

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// A node's comment lists the children that [`Node`](crate::Node) yields for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Kind { $($(#[$doc])* $name,)+ }

        impl Kind {
            pub(crate) const ALL: &[Kind] = &[$(Kind::$name,)+];
        }
    };
}

kinds! {
    Whitespace,
    Comment,
    /// Bytes that start no token, or a string or comment without its end.
    Unknown,
    End,
    Equals,
    Comma,
    Star,
    Bar,
    Colon,
    Bang,
    Ellipsis,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    OpenAngle,
    CloseAngle,
    Word,
    /// `name:`, which is a block's label or a field's name.
    Label,
    Integer,
    Float,
    String,
    /// `c"text"`
    ByteString,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `#0`
    GroupId,
    /// `#dbg_value`
    RecordName,
    /// `!0`
    MetadataId,
    /// `!name`
    MetadataName,
    /// `!"text"`
    MetadataString,
    /// `^0`
    SummaryId,

    // Words and names that the parser has given a role.
    /// `i32`, `float`, `void`
    PrimitiveType,
    /// `%name` as a type.
    NamedType,
    /// `%name` where it is defined.
    Definition,
    /// `%name` as a block.
    BlockName,
    Opcode,
    /// `nuw`, `volatile`, `tail`, `internal`
    Modifier,

    Root,
    /// Text that fits nowhere.
    Error,
    /// `Header Body?`
    Function,
    /// `Opcode Attachment* Modifier* Convention? Attributes type Global Parameters Modifier?
    /// AddressSpace? Attributes (Property | Attachment)*`
    Header,
    /// `(Parameter | Ellipsis)*`
    Parameters,
    /// `type Attributes Definition?`
    Parameter,
    /// `(Label | Instruction | BrokenInstruction | DebugRecord | UseListOrder)*`
    Body,
    /// `Global (Modifier | AddressSpace)* Opcode type type? value? (Property | Attachment)* Attributes`
    Variable,
    /// `NamedType (type | Word)`
    TypeDefinition,
    /// `GroupId Attributes`
    AttributeGroup,
    /// `MetadataId metadata`
    MetadataDefinition,
    /// `MetadataName metadata*`
    NamedMetadata,
    /// `Comdat Word`
    ComdatDefinition,
    /// `Word String`: the triple, the data layout, the source file's name or module assembly.
    ModuleProperty,
    UseListOrder,
    Summary,

    /// `Word (String | Integer | Comdat | type value)?`: `align 4`, `section "a"`
    Property,
    /// `MetadataName metadata`
    Attachment,
    /// `Word Integer?`
    Convention,
    /// `Integer | String`
    AddressSpace,
    /// `(Attribute | StringAttribute | GroupId)*`
    Attributes,
    /// `Word (type | token)*`
    Attribute,
    /// `String String?`
    StringAttribute,

    /// `type? AddressSpace?`, with a type in the old spelling.
    PointerType,
    /// `Word? Integer type`
    VectorType,
    /// `Integer type`
    ArrayType,
    /// `type*`
    StructType,
    PackedStructType,
    /// `type type* Ellipsis?`
    FunctionType,
    /// `String (type | Integer)*`
    TargetType,

    /// `(type value)*`
    ArrayConstant,
    VectorConstant,
    StructConstant,
    PackedStructConstant,
    /// `type value`
    Splat,
    /// `Opcode Modifier* (type | value)*`
    ConstantExpression,
    /// `Modifier* String String`
    InlineAsm,

    /// `metadata*`
    MetadataTuple,
    /// `type value`
    MetadataValue,
    /// `MetadataName (Field | metadata | token)*`: `!DILocation(line: 1)`
    MetadataRecord,
    /// `Label (metadata | token)*`
    Field,
    /// `RecordName metadata*`
    DebugRecord,

    /// `Definition? Modifier? Opcode Modifier*`, the operands, then `(Property | AddressSpace | Attachment)*`
    Instruction,
    /// An instruction with a syntax error, with the children that came before the error.
    BrokenInstruction,
    /// `(Argument | Ellipsis)*`
    Arguments,
    /// `type Attributes value`
    Argument,
    /// `String (type value)*`
    Bundle,
    /// `String`
    SyncScope,
}

impl Kind {
    #[inline]
    pub fn is_trivia(self) -> bool {
        matches!(self, Kind::Whitespace | Kind::Comment)
    }

    #[inline]
    pub(crate) fn is_punctuation(self) -> bool {
        (Kind::Equals..=Kind::CloseAngle).contains(&self)
    }

    #[inline]
    pub fn is_token(self) -> bool {
        self < Kind::Root
    }

    #[inline]
    pub fn is_type(self) -> bool {
        matches!(self, Kind::PrimitiveType | Kind::NamedType)
            || (Kind::PointerType..=Kind::TargetType).contains(&self)
    }
}
