//! The bookkeeping against a plain model.
