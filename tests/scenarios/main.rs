//! Scenarios: the real binary between a scripted loopback upstream and a plain HTTP client.

mod harness;

mod caching;
mod clients;
mod command_line;
mod upstreams;
mod web;
