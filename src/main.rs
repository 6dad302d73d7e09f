mod agent_files;
#[cfg(test)]
mod fuzz;
mod lockfile;
mod version;

fn main() {}
