fn main() -> std::process::ExitCode {
    onbeat_executor::standalone::main()
}
