//! Command lines as build systems write them.

use std::path::Path;

use instrument::{Argument, Command, Goal};

fn parse(line: &str) -> Command {
    Command::parse(line.split(' ').map(Into::into), false)
}

#[test]
fn the_earliest_stage_wins() {
    let goals = ["a.c", "-c a.c", "-c -S a.c", "-c -E a.c", "-MM a.c", "-MMD -c a.c"].map(|line| parse(line).goal);
    assert_eq!(goals, [Goal::Link, Goal::Object, Goal::Assembly, Goal::Nothing, Goal::Nothing, Goal::Object]);
    assert_eq!(Command::parse(["-S", "-x", "a.o"].map(Into::into), true).goal, Goal::Link);
}

#[test]
fn a_value_is_no_source() {
    let command = parse("-include pre.c -MF deps.c -o out.c a.c start.S -x c++ - -xnone b.o -l m");
    let sources: Vec<_> = command.arguments.iter().filter(|argument| argument.is_source()).cloned().collect();
    assert_eq!(sources, [Argument::Input("a.c".into(), None), Argument::Input("-".into(), Some("c++".into()))]);
    assert!(command.has("-lm") && command.output_of(Path::new("a.c")) == Path::new("out.c"));
    assert_eq!(parse("-c src/a.b.c").output_of(Path::new("src/a.b.c")), Path::new("a.b.o"));
}
