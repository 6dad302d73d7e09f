//! Scenarios: the real binary between a scripted loopback upstream and a plain HTTP client.

mod harness;

mod accounts;
mod admin;
mod agents;
mod branches;
mod caching;
mod clients;
mod command_line;
mod mcp;
mod projects;
mod upstreams;
mod web;
mod webhooks;
