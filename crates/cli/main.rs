//! The `spawngate` command.

fn main() {}
