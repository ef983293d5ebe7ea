//! `simulate`: runs a program on a modelled core and reports what each security mechanism cost.

fn main() -> std::process::ExitCode {
    tollgate::main_with(|_| Ok(()))
}
