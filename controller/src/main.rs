//! The `metasquad` program.

fn main() -> std::process::ExitCode {
    metasquad::cli::main()
}
