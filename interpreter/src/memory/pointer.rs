//! Pointers and their authority.

/// A data or function pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub address: u64,
    pub authority: Authority,
}

/// Addresses are never reused, so an address names an allocation or a function for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    None,
    /// The allocation that starts at this address.
    Data(u64),
    /// The function at this address.
    Code(u64),
}

impl Pointer {
    pub const NULL: Pointer = Pointer::raw(0);

    pub const fn raw(address: u64) -> Self {
        Pointer { address, authority: Authority::None }
    }

    pub fn is_null(self) -> bool {
        self.address == 0
    }

    /// The pointer moved by an offset, wrapping around.
    pub fn plus(self, offset: u64) -> Self {
        Pointer { address: self.address.wrapping_add(offset), ..self }
    }

    /// A pointer of another instance: what it points to has ended here.
    pub fn dangling(self) -> Self {
        const NOWHERE: u64 = 16;
        match self.authority {
            Authority::None => self,
            Authority::Data(_) => Pointer { address: NOWHERE, authority: Authority::Data(NOWHERE) },
            Authority::Code(_) => Pointer { address: NOWHERE, authority: Authority::Code(NOWHERE) },
        }
    }
}
