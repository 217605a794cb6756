fn main() -> std::process::ExitCode {
    gpuroot::cli::main()
}
