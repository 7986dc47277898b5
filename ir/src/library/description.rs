//! The terms in which the table describes a function. The runtime compiles this file too.
//!
//! A number in a term is the position of a parameter, from 0, unless it is said to count bytes.

/// All that is known of the functions in one row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    parameters: [Parameter; Self::MOST_PARAMETERS],
    count: u8,
    /// What it gives.
    pub result: Gives,
    /// How a call is carried out.
    pub method: Method,
    /// What it can reach.
    pub scope: Scope,
}

impl Description {
    /// The most that a function in the table has.
    pub const MOST_PARAMETERS: usize = 7;

    pub(super) const fn new(given: &[Parameter], result: Gives, method: Method, scope: Scope) -> Self {
        let mut parameters = [Parameter { role: Role::Int, may_be_null: false }; Self::MOST_PARAMETERS];
        parameters.split_at_mut(given.len()).0.copy_from_slice(given);
        Description { parameters, count: given.len() as u8, result, method, scope }
    }

    /// Its parameters. For a variadic function the last is [`Role::Rest`].
    pub fn parameters(&self) -> &[Parameter] {
        self.parameters.get(..self.count.into()).unwrap_or_default()
    }
}

/// What a function can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only `errno` and memory that is checked, so no arguments make it harm its host.
    Memory,
    /// Files, the process, or memory of the C library.
    Process,
}

/// One parameter.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// What the function does with it.
    pub role: Role,
    /// Whether null stands for "none".
    pub may_be_null: bool,
}

/// What a function does with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An `int` or `unsigned`.
    Int,
    /// A `long`.
    Long,
    /// A `size_t`.
    Size,
    /// A `float`.
    Float,
    /// A `double`.
    Double,
    /// A `long double`.
    LongDouble,
    /// Reads a string.
    Text,
    /// Reads a string, and overwrites some of its letters.
    Template,
    /// Reads a vector of strings that ends with null.
    Texts,
    /// Reads an integer in the base that a parameter gives, and nothing after it.
    Integer(u8),
    /// Reads an integer in base 10, and nothing after it.
    Decimal,
    /// Reads a floating number, and nothing after it.
    Real,
    /// Reads bytes that must be set.
    Reads(Amount),
    /// Reads bytes that need not be set: it only moves them, or they are a struct of which it needs a part.
    Moves(Amount),
    /// May write so many bytes, and sets those that it wrote.
    Writes(Amount, Written),
    /// May read and write so many bytes, and sets them all whatever the result.
    Updates(Amount),
    /// Works on a lock or the like of so many bytes, which was initialised and which threads share.
    Locks(u8),
    /// Stores a pointer into what the first parameter points to.
    End,
    /// Takes something that the C library made, such as a `FILE`.
    Handle,
    /// Keeps the pointer and uses it later, so that its allocation is exposed.
    Kept,
    /// Uses only the address, and may give it back later.
    Address,
    /// Keeps or calls a function, through its entry for C.
    Function,
    /// Reads a format of `printf`, and what it says of the arguments that follow.
    Format,
    /// Reads a format of `scanf`, and writes through the arguments that follow.
    Pattern,
    /// A `va_list`.
    List,
    /// The arguments after `...`. Without a format, one optional number.
    Rest,
    /// Reads what the method says.
    In,
    /// Reads and writes what the method says.
    Out,
    /// A function that the method calls with authority. It takes so many pointers, and gives an `int`.
    Comparison(u8),
    /// A function that the method runs on a new thread.
    Start,
}

impl Role {
    /// How many bytes of a lock must have a value. An initialiser sets one member of a union, and all have an `int` first.
    pub const LOCK_WORD: u8 = 4;
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    /// So many bytes.
    Bytes(u16),
    /// As many as a parameter says.
    By(u8),
    /// The product of two parameters.
    Times(u8, u8),
    /// As many items as a parameter says, of so many bytes each.
    Each(u8, u8),
}

/// Which bytes a function has written, unless its result is negative or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    /// All.
    All,
    /// As many as the result says.
    Counted,
    /// As many items as the result says, of the size that a parameter gives.
    Items(u8),
    /// A string.
    Terminated,
    /// A `struct tm`, which points to the name of its zone. A negative result is a time like any other.
    Time,
}

/// A function's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    /// Nothing.
    Void,
    /// An `int` or `unsigned`.
    Int,
    /// A `long`.
    Long,
    /// A `size_t`.
    Size,
    /// A `float`.
    Float,
    /// A `double`.
    Double,
    /// A `long double`.
    LongDouble,
    /// A `char *`.
    Chars(Source),
    /// Any other pointer.
    Pointer(Source),
}

/// Where a result that is not null gets its authority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// From the method.
    Made,
    /// It is what C has at that address.
    Library,
    /// It points into what a parameter points to.
    Within(u8),
    /// It is a parameter or, if that is null, a new string on the heap.
    GivenOrNew(u8),
}

/// How a call is carried out. From `Length` on, each is a body in the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The C library's function runs between the checks that the roles ask for.
    Roles,
    /// The C library's function computes a number from numbers.
    Math,
    /// The same, for `fabs` and `abs`.
    Magnitude,
    /// The same, for `copysign`.
    CopySign,
    /// The same, for `sqrt`.
    SquareRoot,
    /// The C library's function gives the address of a variable of its own.
    Location,
    /// `malloc`
    Malloc,
    /// `calloc`
    Calloc,
    /// `realloc`
    Realloc,
    /// `aligned_alloc`
    AlignedAlloc,
    /// `free`
    Free,
    /// `memcpy`
    Memcpy,
    /// `memmove`
    Memmove,
    /// `memset`
    Memset,
    /// `setjmp`, which returns twice.
    SetJump,
    /// It may return twice, as `swapcontext` and `vfork` do, and is otherwise called as unknown C is.
    ReturnsTwice,
    /// It is called as unknown C is.
    Unchecked,
    /// `strlen`
    Length,
    /// `strnlen`
    LengthUpTo,
    /// `strcmp`
    Compare,
    /// `strncmp`
    CompareUpTo,
    /// `strcasecmp`
    CompareFolded,
    /// `strncasecmp`
    CompareFoldedUpTo,
    /// `memcmp`
    CompareBytes,
    /// `memchr`
    FindByte,
    /// `strchr`
    FindLetter,
    /// `strchrnul`
    FindLetterOrEnd,
    /// `strstr`
    FindText,
    /// `strpbrk`
    FindAny,
    /// `strspn`
    Span,
    /// `strcspn`
    SpanUntil,
    /// `strcpy`
    CopyText,
    /// `stpcpy`
    CopyTextToEnd,
    /// `strncpy`
    CopyPadded,
    /// `stpncpy`
    CopyPaddedToEnd,
    /// `strcat`
    Append,
    /// `strncat`
    AppendUpTo,
    /// `strdup`
    Duplicate,
    /// `strndup`
    DuplicateUpTo,
    /// `strtok`
    Token,
    /// `strtok_r`
    TokenFrom,
    /// `strsep`
    Separate,
    /// `memcpy`, under another signature.
    CopyBytes,
    /// `mempcpy`
    CopyBytesToEnd,
    /// `memccpy`
    CopyBytesUntil,
    /// `memmove`, under another signature.
    MoveBytes,
    /// `bcopy`
    MoveBytesFrom,
    /// `memset`, under another signature.
    FillBytes,
    /// `bzero`
    ZeroBytes,
    /// `qsort`
    Sort,
    /// `bsearch`
    Search,
    /// `reallocarray`
    ResizeArray,
    /// `posix_memalign`
    AllocateInto,
    /// `malloc_usable_size`
    UsableSize,
    /// `mmap`
    MapMemory,
    /// `getline` and `getdelim`
    ReadLine,
    /// `fgets`
    ReadLineUpTo,
    /// `sprintf`
    Print,
    /// `snprintf`
    PrintUpTo,
    /// `asprintf`
    PrintNew,
    /// `scanf`
    Scan,
    /// `longjmp`
    LongJump,
    /// `pthread_create`
    CreateThread,
    /// `pthread_join`
    JoinThread,
    /// `pthread_exit`
    ExitThread,
}

/// Expands the table into `DESCRIPTIONS`, and into `NAMES`, which holds each row's names between spaces.
macro_rules! functions {
    (@null) => { false };
    (@null null) => { true };
    ($($scope:ident {
        $($($name:ident)+ ($($role:ident $(($($term:expr),+))? $(| $null:ident)?),*)
            $(-> $result:ident $(($source:expr))?)? $(= $method:ident)?;)*
    })*) => {
        pub(super) static DESCRIPTIONS: [Description; NAMES.len()] = {
            use super::description::{Amount::*, Gives, Method, Parameter, Role, Scope, Source::*, Written::*};
            [$($(Description::new(
                &[$(Parameter { role: Role::$role $(($($term),+))?, may_be_null: functions!(@null $($null)?) }),*],
                [$(Gives::$result $(($source))?,)? Gives::Void][0],
                [$(Method::$method,)? Method::Roles][0],
                Scope::$scope,
            ),)*)*]
        };

        pub(super) const NAMES: &[&str] = &[$($(concat!($(stringify!($name), " "),+),)*)*];
    };
}
pub(super) use functions;
