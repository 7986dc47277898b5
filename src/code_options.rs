//! What both compilers are told in the same words.

/// The builder methods that fill a compiler's `options` field.
macro_rules! code_setters {
    () => {
        /// Chooses between `-O2`, the default, and `-O0`. Results and traps are the same.
        pub fn optimize(mut self, optimize: bool) -> Self {
            self.options.optimize = optimize;
            self
        }

        /// Adds DWARF 5 for debuggers: lines, and without optimisation variables too.
        pub fn debug(mut self, debug: bool) -> Self {
            self.options.debug = debug;
            self
        }
    };
}
pub(crate) use code_setters;
