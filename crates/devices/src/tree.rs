//! The device trees of the two boards. They describe what is there and no more.

use std::ops::Range;

use vm_fdt::{FdtWriter, FdtWriterResult};

use crate::{TIMEBASE_HZ, arm_virt, virt, virtio};

/// What a boot loader tells a kernel.
#[derive(Clone, Debug)]
pub struct Boot {
    /// Where RAM is.
    pub ram: Range<u64>,
    /// The kernel's command line.
    pub command_line: String,
    /// Where the initramfs is, if there is one.
    pub initrd: Option<Range<u64>>,
    /// For the kernel's random numbers. There is none for its layout, so its symbols hold.
    pub seed: Vec<u8>,
    /// Whether the board has a disk.
    pub has_disk: bool,
}

enum Value<'a> {
    Cells(&'a [u32]),
    Wide(&'a [u64]),
    /// With a NUL between two strings.
    Text(&'a str),
    Bytes(&'a [u8]),
}

use Value::{Bytes, Cells, Text, Wide};
type Properties<'a> = &'a [(&'a str, Value<'a>)];

/// The handles of the interrupt controller, and of what else other nodes point at.
const CONTROLLER: u32 = 1;
const HART: u32 = 2;
const FINISHER: u32 = 3;
const CLOCK: u32 = 2;
const FLAG: Value = Bytes(&[]);
const PARENT: (&str, Value) = ("interrupt-parent", Cells(&[CONTROLLER]));

struct Tree(FdtWriter);

impl Tree {
    fn node(
        &mut self,
        name: &str,
        properties: Properties,
        children: impl FnOnce(&mut Self) -> FdtWriterResult<()>,
    ) -> FdtWriterResult<()> {
        let node = self.0.begin_node(name)?;
        for (name, value) in properties {
            match value {
                Cells(cells) => self.0.property_array_u32(name, cells),
                Wide(cells) => self.0.property_array_u64(name, cells),
                Text(text) => self.0.property(name, &[text.as_bytes(), b"\0"].concat()),
                Bytes(bytes) => self.0.property(name, bytes),
            }?;
        }
        children(self)?;
        self.0.end_node(node)
    }

    fn leaf(&mut self, name: &str, properties: Properties) -> FdtWriterResult<()> {
        self.node(name, properties, |_| Ok(()))
    }

    fn device(&mut self, name: &str, compatible: &str, place: &[u64], more: Vec<(&str, Value)>) -> FdtWriterResult<()> {
        let properties: Vec<_> =
            [("compatible", Text(compatible)), ("reg", Wide(place))].into_iter().chain(more).collect();
        self.leaf(&format!("{name}@{:x}", place[0]), &properties)
    }
}

impl Boot {
    fn tree(&self, compatible: &str, uart: u64, devices: impl FnOnce(&mut Tree) -> FdtWriterResult<()>) -> Vec<u8> {
        let build = || {
            let mut tree = Tree(FdtWriter::new()?);
            let root = [
                ("#address-cells", Cells(&[2])),
                ("#size-cells", Cells(&[2])),
                ("compatible", Text(compatible)),
                ("model", Text("tollgate")),
            ];
            tree.node("", &root, |tree| {
                let (console, initrd) =
                    (format!("/serial@{uart:x}"), self.initrd.clone().map(|it| [[it.start], [it.end]]));
                let mut chosen = vec![
                    ("bootargs", Text(&self.command_line)),
                    ("stdout-path", Text(&console)),
                    ("rng-seed", Bytes(&self.seed)),
                ];
                chosen.extend(
                    ["linux,initrd-start", "linux,initrd-end"]
                        .into_iter()
                        .zip(initrd.iter().flatten().map(|it| Wide(it))),
                );
                tree.leaf("chosen", &chosen)?;
                let ram = [self.ram.start, self.ram.end - self.ram.start];
                tree.leaf(&format!("memory@{:x}", ram[0]), &[("device_type", Text("memory")), ("reg", Wide(&ram))])?;
                devices(tree)
            })?;
            tree.0.finish()
        };
        build().expect("the names are valid, and the nodes nest")
    }

    /// That of the RISC-V board.
    pub fn riscv_tree(&self) -> Vec<u8> {
        self.tree("riscv-virtio", virt::UART, |tree| {
            let timebase = [TIMEBASE_HZ as u32];
            let cpus = [
                ("#address-cells", Cells(&[1])),
                ("#size-cells", Cells(&[0])),
                ("timebase-frequency", Cells(&timebase)),
            ];
            let cpu = [
                ("device_type", Text("cpu")),
                ("reg", Cells(&[0])),
                ("status", Text("okay")),
                ("compatible", Text("sifive,rocket0\0riscv")),
                ("mmu-type", Text("riscv,sv39")),
                ("riscv,isa", Text("rv64imafdc")),
                ("riscv,isa-base", Text("rv64i")),
                ("riscv,isa-extensions", Text("i\0m\0a\0f\0d\0c\0zicntr\0zicsr\0zifencei")),
            ];
            let controller = |handle| {
                vec![("#interrupt-cells", Cells(&[1])), ("interrupt-controller", FLAG), ("phandle", Cells(handle))]
            };
            let mut own = controller(&[HART]);
            own.push(("compatible", Text("riscv,cpu-intc")));
            tree.node("cpus", &cpus, |tree| tree.node("cpu@0", &cpu, |tree| tree.leaf("interrupt-controller", &own)))?;
            let mut plic = controller(&[CONTROLLER]);
            plic.extend([
                ("#address-cells", Cells(&[0])),
                ("riscv,ndev", Cells(&[95])),
                ("interrupts-extended", Cells(&[HART, 11, HART, 9])),
            ]);
            tree.device("plic", "sifive,plic-1.0.0\0riscv,plic0", &[virt::PLIC, 0x60_0000], plic)?;
            let lines = vec![("interrupts-extended", Cells(&[HART, 3, HART, 7]))];
            tree.device("clint", "sifive,clint0\0riscv,clint0", &[virt::CLINT, 0x1_0000], lines)?;
            let uart = vec![
                PARENT,
                ("interrupts", Cells(&[virt::UART_SOURCE as u32])),
                ("clock-frequency", Cells(&[3_686_400])),
            ];
            tree.device("serial", "ns16550a", &[virt::UART, 0x100], uart)?;
            tree.device(
                "test",
                "sifive,test1\0sifive,test0\0syscon",
                &[virt::FINISHER, 0x1000],
                vec![("phandle", Cells(&[FINISHER]))],
            )?;
            for (name, value) in [("poweroff", 0x5555), ("reboot", 0x7777)] {
                let compatible = format!("syscon-{name}");
                let register = [
                    ("regmap", Cells(&[FINISHER])),
                    ("offset", Cells(&[0])),
                    ("value", Cells(&[value])),
                    ("compatible", Text(&compatible)),
                ];
                tree.leaf(name, &register)?;
            }
            let disk = vec![PARENT, ("interrupts", Cells(&[virt::DISK_SOURCE as u32]))];
            if self.has_disk {
                tree.device("virtio_mmio", "virtio,mmio", &[virt::DISK, virtio::SIZE], disk)
            } else {
                Ok(())
            }
        })
    }

    /// That of the Arm board.
    pub fn arm_tree(&self, has_el2: bool) -> Vec<u8> {
        // Both kinds are level-sensitive; a private one goes to the first core.
        let shared = |id: usize| [0, id as u32 - 32, 4];
        let [physical, virtual_, hypervisor, virtual_hypervisor, pmu] =
            arm_virt::PRIVATE_INTERRUPTS.map(|id| [1, id as u32 - 16, 0x104]);
        self.tree("linux,dummy-virt", arm_virt::UART, |tree| {
            let cpu = [
                ("device_type", Text("cpu")),
                ("reg", Cells(&[0])),
                ("compatible", Text("arm,cortex-a55")),
                ("enable-method", Text("psci")),
            ];
            tree.node("cpus", &[("#address-cells", Cells(&[1])), ("#size-cells", Cells(&[0]))], |tree| {
                tree.leaf("cpu@0", &cpu)
            })?;
            let method = if has_el2 { "smc" } else { "hvc" };
            tree.leaf("psci", &[("compatible", Text("arm,psci-1.0\0arm,psci-0.2")), ("method", Text(method))])?;
            // The first is the secure timer's, which nothing raises.
            let timers = [[1, 13, 0x104], physical, virtual_, hypervisor, virtual_hypervisor];
            tree.leaf(
                "timer",
                &[
                    ("compatible", Text("arm,armv8-timer")),
                    PARENT,
                    ("interrupts", Cells(timers.as_flattened())),
                    ("always-on", FLAG),
                ],
            )?;
            tree.leaf("pmu", &[("compatible", Text("arm,armv8-pmuv3")), PARENT, ("interrupts", Cells(&pmu))])?;
            let gic = vec![
                ("#interrupt-cells", Cells(&[3])),
                ("#address-cells", Cells(&[0])),
                ("interrupt-controller", FLAG),
                ("phandle", Cells(&[CONTROLLER])),
            ];
            tree.device(
                "intc",
                "arm,cortex-a15-gic",
                &[arm_virt::DISTRIBUTOR, 0x1000, arm_virt::INTERFACE, 0x2000],
                gic,
            )?;
            let clock = [
                ("compatible", Text("fixed-clock")),
                ("#clock-cells", Cells(&[0])),
                ("clock-frequency", Cells(&[24_000_000])),
                ("phandle", Cells(&[CLOCK])),
            ];
            tree.leaf("apb-pclk", &clock)?;
            let (uart_line, disk_line) = (shared(arm_virt::UART_INTERRUPT), shared(arm_virt::DISK_INTERRUPT));
            let uart = vec![
                PARENT,
                ("interrupts", Cells(&uart_line)),
                ("clocks", Cells(&[CLOCK; 2])),
                ("clock-names", Text("uartclk\0apb_pclk")),
            ];
            tree.device("serial", "arm,pl011\0arm,primecell", &[arm_virt::UART, 0x1000], uart)?;
            let disk = vec![PARENT, ("interrupts", Cells(&disk_line)), ("dma-coherent", FLAG)];
            if self.has_disk {
                tree.device("virtio_mmio", "virtio,mmio", &[arm_virt::DISK, virtio::SIZE], disk)
            } else {
                Ok(())
            }
        })
    }
}
