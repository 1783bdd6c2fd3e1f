//! One node of debug information, such as `!DIBasicType(name: "int", size: 32)`.

use super::syntax::{split_list, unquote};

/// The word after `!DI`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    BasicType,
    /// A typedef, a qualifier, a pointer or a member.
    DerivedType,
    /// A struct, a union, an enum or an array.
    CompositeType,
    Namespace,
    Subprogram,
    GlobalVariable,
    LexicalBlock,
    TemplateTypeParameter,
    #[default]
    Other,
}

/// A node's `DW_TAG_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Typedef,
    Const,
    Volatile,
    Restrict,
    Pointer,
    Reference,
    RvalueReference,
    Array,
    /// Also a class.
    Struct,
    Union,
    Enum,
    Member,
    Inheritance,
    ParameterPack,
    Other,
}

#[derive(Clone, Copy)]
pub enum Flag {
    BitField,
    ForwardDeclaration,
    StaticMember,
    /// The class is not trivially copyable.
    PassByReference,
    /// The array is a compiler vector type.
    Vector,
    /// The base class is virtual.
    Virtual,
}

/// The default node stands for `null`, and has no fields.
#[derive(Clone, Default)]
pub struct Node<'a> {
    pub kind: Kind,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Node<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let Some((kind, rest)) = text.trim_start_matches("distinct ").split_once('(') else {
            return Self::default();
        };
        let kind = match kind {
            "!DIBasicType" => Kind::BasicType,
            "!DIDerivedType" => Kind::DerivedType,
            "!DICompositeType" => Kind::CompositeType,
            "!DINamespace" => Kind::Namespace,
            "!DISubprogram" => Kind::Subprogram,
            "!DIGlobalVariable" => Kind::GlobalVariable,
            "!DILexicalBlock" | "!DILexicalBlockFile" => Kind::LexicalBlock,
            "!DITemplateTypeParameter" => Kind::TemplateTypeParameter,
            _ => Kind::Other,
        };
        let fields = split_list(rest.strip_suffix(')').unwrap_or(rest))
            .into_iter()
            .filter_map(|field| field.split_once(": "))
            .collect();
        Self { kind, fields }
    }

    /// The field as it is written. It is empty if the field is absent.
    pub fn field(&self, name: &str) -> &'a str {
        let found = self.fields.iter().find(|(key, _)| *key == name);
        found.map_or("", |(_, value)| value)
    }

    pub fn text(&self, name: &str) -> String {
        unquote(self.field(name))
    }

    /// It is 0 if the field is absent.
    pub fn number(&self, name: &str) -> u64 {
        self.field(name).parse().unwrap_or(0)
    }

    /// A size, offset or alignment in bytes. Debug information gives these in bits.
    pub fn bytes(&self, name: &str) -> u64 {
        self.number(name) / u64::from(u8::BITS)
    }

    pub fn name(&self) -> String {
        self.text("name")
    }

    /// The reference to what a typedef, qualifier or pointer applies to, to a member's type, to an
    /// array's element, or to an enum's integer.
    pub fn base_type(&self) -> &'a str {
        self.field("baseType")
    }

    /// A template argument's value without its type: `4` for `value: i32 4`.
    pub fn template_value(&self) -> &'a str {
        self.field("value").rsplit(' ').next().unwrap_or_default()
    }

    /// Such as `pointer_type`.
    pub fn tag_name(&self) -> &'a str {
        self.field("tag").trim_start_matches("DW_TAG_")
    }

    pub fn tag(&self) -> Tag {
        match self.tag_name() {
            "typedef" => Tag::Typedef,
            "const_type" => Tag::Const,
            "volatile_type" => Tag::Volatile,
            "restrict_type" => Tag::Restrict,
            "pointer_type" => Tag::Pointer,
            "reference_type" => Tag::Reference,
            "rvalue_reference_type" => Tag::RvalueReference,
            "array_type" => Tag::Array,
            "structure_type" | "class_type" => Tag::Struct,
            "union_type" => Tag::Union,
            "enumeration_type" => Tag::Enum,
            "member" => Tag::Member,
            "inheritance" => Tag::Inheritance,
            "GNU_template_parameter_pack" => Tag::ParameterPack,
            _ => Tag::Other,
        }
    }

    pub fn has_flag(&self, flag: Flag) -> bool {
        let name = match flag {
            Flag::BitField => "DIFlagBitField",
            Flag::ForwardDeclaration => "DIFlagFwdDecl",
            Flag::StaticMember => "DIFlagStaticMember",
            Flag::PassByReference => "DIFlagTypePassByReference",
            Flag::Vector => "DIFlagVector",
            Flag::Virtual => "DIFlagVirtual",
        };
        self.field("flags").split(" | ").any(|own| own == name)
    }
}
