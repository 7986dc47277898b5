//! Traps, tracked memory and arithmetic for compiled Whale programs.
