//! Tests that need no cluster: the sandbox, the guard, the built-ins and the commands.

mod generated;
