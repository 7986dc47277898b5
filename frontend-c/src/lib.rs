//! A C front end for Whale IR, by way of TACKY.
