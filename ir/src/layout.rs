//! Targets, and the size and alignment of types on them.

use crate::Type;

/// A machine that modules are written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    name: &'static str,
}

impl Target {
    /// Linux on x86-64.
    pub const X86_64_LINUX: Target = Target { name: "x86_64-whale-linux" };

    /// Every known target. They share one layout.
    pub const ALL: [Target; 2] = [Self::X86_64_LINUX, Target { name: "whale-bytecode-v1" }];

    /// The target of that name.
    pub fn lookup(name: &str) -> Option<Target> {
        Self::ALL.into_iter().find(|target| target.name == name)
    }

    /// The name that modules spell.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The target's pointer width and byte order.
    pub fn data_layout(&self) -> DataLayout {
        DataLayout::default_64bit_le()
    }
}

/// Pointer width and byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataLayout {
    /// The width of an address.
    pub ptr_bits: u32,
    /// The byte order.
    pub endian: Endian,
}

impl DataLayout {
    /// The only layout that verifies: 64-bit pointers, little endian.
    pub fn default_64bit_le() -> Self {
        DataLayout { ptr_bits: 64, endian: Endian::Little }
    }
}

/// A byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    /// Least significant byte first.
    Little,
    /// Most significant byte first.
    Big,
}

crate::spelled! { impl Endian { Little "little", Big "big", } }

/// The room that a type takes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// In bytes; a multiple of `align`.
    pub size: u64,
    /// The natural alignment.
    pub align: u32,
}

/// The fields of a struct or tuple, laid out once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fields {
    types: Vec<Type>,
    offsets: Vec<u64>,
    layout: Option<Layout>,
    packing: Option<u32>,
}

impl Fields {
    /// Lays the fields out in order.
    pub fn new(types: Vec<Type>) -> Self {
        Self::lay_out(types, None)
    }

    pub(crate) fn packed(types: Vec<Type>, align: u32) -> Self {
        Self::lay_out(types, Some(align))
    }

    fn lay_out(types: Vec<Type>, packing: Option<u32>) -> Self {
        let mut offsets = Vec::with_capacity(types.len());
        let unpadded =
            types.iter().try_fold(Layout { size: 0, align: packing.unwrap_or(1) }, |so_far, ty| {
                let field = ty.layout()?;
                let align = if packing.is_some() { 1 } else { field.align };
                let offset = so_far.size.checked_next_multiple_of(align.into())?;
                offsets.push(offset);
                Some(Layout { size: offset.checked_add(field.size)?, align: so_far.align.max(align) })
            });
        let layout = unpadded.and_then(|Layout { size, align }| {
            Some(Layout { size: size.checked_next_multiple_of(align.into())?, align })
        });
        Fields { types, offsets, layout, packing }
    }

    /// The alignment that a packed struct states.
    pub fn packing(&self) -> Option<u32> {
        self.packing
    }

    /// The fields' types.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// The fields' offsets; complete only if the whole type has a layout.
    pub fn offsets(&self) -> &[u64] {
        &self.offsets
    }
}

impl Type {
    /// Size and alignment; `None` if the type holds `void` by value or its size exceeds 64 bits.
    pub fn layout(&self) -> Option<Layout> {
        match self {
            Type::Ptr(_) | Type::FnPtr(_) => Some(Layout { size: 8, align: 8 }),
            Type::Struct(fields) | Type::Tuple(fields) => fields.layout,
            Type::Array(element, len) => {
                let Layout { size, align } = element.layout()?;
                Some(Layout { size: size.checked_mul(*len)?, align })
            }
            scalar => {
                let align = scalar.bits()?.div_ceil(8).next_power_of_two();
                Some(Layout { size: align.into(), align })
            }
        }
    }

    /// The size, less the padding that ends an `f80`.
    pub fn unpadded_size(&self) -> Option<u64> {
        self.bits().map(|bits| bits.div_ceil(8).into()).or_else(|| Some(self.layout()?.size))
    }

    /// The alignment of a whole local or global of this type: arrays of 16 bytes or more sit on 16.
    pub fn placement_align(&self) -> Option<u32> {
        let Layout { size, align } = self.layout()?;
        Some(if matches!(self, Type::Array(..)) && size >= 16 { align.max(16) } else { align })
    }
}
