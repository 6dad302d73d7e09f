#[cfg(test)]
mod fuzz;
mod version;

fn main() {}
