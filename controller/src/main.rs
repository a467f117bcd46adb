//! The `metasquad` program.

/// A check of a team makes many small allocations, from several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    metasquad::cli::main()
}
