//! The groups of figures.

mod calls;
mod compiling;
mod kernels;
mod languages;
mod memory;
mod reading;
mod scaling;
mod tracking;

pub struct Section {
    pub name: &'static str,
    /// Each prints some rows. One that fails does not stop the others.
    pub parts: &'static [fn() -> anyhow::Result<()>],
}

pub const SECTIONS: [Section; 8] = [
    Section { name: "kernels", parts: &[kernels::against_peers] },
    Section { name: "languages", parts: &[languages::python, languages::own_heaps] },
    Section {
        name: "compiling",
        parts: &[compiling::generated, compiling::examples, compiling::start_up, compiling::small_function],
    },
    Section { name: "calls", parts: &[calls::from_rust, calls::instances, calls::from_c, calls::to_c] },
    Section { name: "reading", parts: &[reading::large_inputs, reading::c_front_end] },
    Section { name: "scaling", parts: &[scaling::shapes] },
    Section {
        name: "memory",
        parts: &[memory::churn, memory::live_node, memory::filled_array, memory::redefinitions],
    },
    Section {
        name: "tracking",
        parts: &[
            tracking::list_step,
            tracking::escaping_local,
            tracking::sorted_strings,
            tracking::two_threads,
        ],
    },
];
