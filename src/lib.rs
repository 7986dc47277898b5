//! Whale.
