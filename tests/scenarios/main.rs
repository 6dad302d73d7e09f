//! Scenarios: the real binary between a scripted loopback upstream and a plain HTTP client.

mod harness;

mod accounts;
mod admin;
mod agents;
mod backups;
mod branches;
mod bundles;
mod caching;
mod clients;
mod command_line;
mod conformance;
mod distributions;
mod following;
mod images;
mod layout;
mod listings;
mod mcp;
mod models;
mod modules;
mod policy;
mod projects;
mod recovery;
mod upkeep;
mod upstreams;
mod warmup;
mod web;
mod webhooks;
