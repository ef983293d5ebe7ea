/* Keys, data and QARMA-64 ciphertexts (r = 7, sigma 2), computed by an implementation other than the simulator's.
   CIPHERn is DATA under key n, whose high half is Wn and low half Kn. LOW_CIPHER and HIGH_CIPHER are LOW_BYTES and
   HIGH_BYTES under key 2. Every tweak is TWEAK. */
#define END_BYTE 3
#define PKEY 65
#define DATA 0x91b7584a2265b1f5UL
#define TWEAK 0xcd613e30d8f16adfUL
#define LOW_BYTES 0x000000002265b1f5UL
#define HIGH_BYTES 0x91b7584a00000000UL
#define LOW_CIPHER 0xb71acfb569bdd311UL
#define HIGH_CIPHER 0xf80b4f9832e68fceUL
#define W0 0x1027c4d1c386bbc4UL
#define K0 0x1e2feb89414c343cUL
#define CIPHER0 0x2681254980c3ba9bUL
#define W1 0xc2ce6f447ed4d57bUL
#define K1 0x78e510617311d8a3UL
#define CIPHER1 0xf64b1f8fed7ab031UL
#define W2 0x612e7696a6cecc1bUL
#define K2 0x35bf992dc9e9c616UL
#define CIPHER2 0xcc79187d0eece55cUL
#define W3 0x7ce42c8218072e8cUL
#define K3 0xe4b06ce60741c7a8UL
#define CIPHER3 0x8a0c88748e47b1b1UL
#define W4 0x63ca828dd5f4b3b2UL
#define K4 0x9b810e766ec9d286UL
#define CIPHER4 0x734dba0bcdb66d8eUL
#define W5 0xc4647159c324c985UL
#define K5 0xb2221a58008a05a6UL
#define CIPHER5 0xb69224e987b50093UL
#define W6 0x442e3d437204e52dUL
#define K6 0xcd447e35b8b6d8feUL
#define CIPHER6 0x5d3fb339dab954f7UL
#define W7 0x9755d4c13a902931UL
#define K7 0x1a2b8f1ff1fd42a2UL
#define CIPHER7 0xf378d3d863c03fbdUL
