//! The benchmark's floor: reads each file that it is given, and does nothing else.

fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(drop))
}
