#!/bin/busybox sh
# The first process of the initramfs with BusyBox: a shell on the console.
/bin/busybox --install -s /bin
# The last three spare lmbench its calibration.
export PATH=/bin ENOUGH=5000 TIMING_O=0 LOOP_O=0
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev 2>/dev/null
setsid cttyhack sh
poweroff -f
