// Prints what LLVM's machine-code layer knows about amdgcn, one tab-separated fact a line.
// `llvm-mc` shows neither operand types nor implicit registers, so this asks the libraries behind it.
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"
#include <map>

extern "C" void LLVMInitializeAMDGPUTargetInfo(), LLVMInitializeAMDGPUTargetMC(),
    LLVMInitializeAMDGPUDisassembler();
namespace llvm::AMDGPU {
enum class OpName : uint8_t;
int getMCOpcode(uint16_t, unsigned);
OpName getOperandIdxName(uint16_t, int16_t);
} // namespace llvm::AMDGPU
using namespace llvm;

static const Triple triple("amdgcn--");
static const Target *target;
static const MCInstrInfo *instructions;
static const MCRegisterInfo *registers;
static const MCSubtargetInfo *wave32, *wave64;
// From each encodable opcode to the generation-neutral one that carries its properties.
static std::map<unsigned, unsigned> pseudos;

static const MCRegisterClass *classOf(const MCOperandInfo &operand, const MCSubtargetInfo &cpu) {
  int id = instructions->getOpRegClassID(operand, cpu.getHwMode(MCSubtargetInfo::HwMode_RegInfo));
  return id < 0 ? nullptr : &registers->getRegClass(id);
}

static void printProperties(const MCInstrDesc &pseudo) {
  outs() << (pseudo.mayLoad() ? "load " : "") << (pseudo.mayStore() ? "store " : "")
         << (pseudo.hasUnmodeledSideEffects() ? "effects " : "");
  for (MCPhysReg reg : pseudo.implicit_defs()) outs() << "def-" << registers->getName(reg) << ' ';
  for (MCPhysReg reg : pseudo.implicit_uses()) outs() << "use-" << registers->getName(reg) << ' ';
  if (pseudo.getNumDefs() && pseudo.getOperandConstraint(0, MCOI::EARLY_CLOBBER) >= 0) outs() << "early";
}

static void printOperands(const MCInstrDesc &desc, const MCSubtargetInfo &cpu) {
  for (unsigned i = 0; i < desc.getNumOperands(); ++i) {
    const MCOperandInfo &operand = desc.operands()[i];
    const MCRegisterClass *regs = classOf(operand, cpu);
    bool isLaneMask = regs && classOf(operand, *wave32) && classOf(operand, *wave64) &&
                      classOf(operand, *wave32)->getSizeInBits() != classOf(operand, *wave64)->getSizeInBits();
    const char *role = i < desc.getNumDefs() ? "def" : desc.getOperandConstraint(i, MCOI::TIED_TO) < 0 ? "use" : "tied";
    outs() << int(AMDGPU::getOperandIdxName(desc.getOpcode(), i)) << ':' << int(operand.OperandType) << ':'
           << (isLaneMask ? "mask" : regs ? registers->getRegClassName(regs) : "") << ':'
           << (regs ? regs->getSizeInBits() : 0) << ':' << role << ' ';
  }
}

// The opcode with register 0 or the number 0 in every operand.
static MCInst blank(unsigned opcode, const MCSubtargetInfo &cpu) {
  MCInst inst;
  inst.setOpcode(opcode);
  for (const MCOperandInfo &operand : instructions->get(opcode).operands()) {
    const MCRegisterClass *regs = classOf(operand, cpu);
    inst.addOperand(regs ? MCOperand::createReg(regs->getRegister(0)) : MCOperand::createImm(0));
  }
  return inst;
}

// Prints the opcodes that survive encoding and decoding. LLVM cannot decode gfx6 and gfx7, so there
// the suffix of the opcode's name tells.
static void printEncodings(StringRef name, StringRef waveSize) {
  const MCSubtargetInfo &cpu = *target->createMCSubtargetInfo(triple, name, ("+wavefrontsize" + waveSize).str());
  const MCAsmInfo *syntax = target->createMCAsmInfo(*registers, triple, MCTargetOptions());
  MCContext context(triple, syntax, registers, &cpu);
  const MCCodeEmitter *encoder = target->createMCCodeEmitter(*instructions, context);
  const MCInstPrinter *printer = target->createMCInstPrinter(triple, 0, *syntax, *instructions, *registers);
  bool gfx6 = name.starts_with("gfx6"), gfx7 = name.starts_with("gfx7");
  const MCDisassembler *decoder = gfx6 || gfx7 ? nullptr : target->createMCDisassembler(cpu, context);
  for (auto [opcode, pseudo] : pseudos) {
    StringRef id = instructions->getName(opcode);
    bool plainImage = id.starts_with("IMAGE_") && id.upper() == id && !id.contains("GATHER4H") && !id.contains("G16") &&
                      !id.contains("MSAA");
    bool old = plainImage || id.contains("_gfx6") || id.ends_with("_si") || (gfx7 && (id.contains("_gfx7") || id.ends_with("_ci")));
    if (!decoder && !old) continue;
    MCInst inst = blank(opcode, cpu), decoded;
    SmallVector<char> bytes;
    SmallVector<MCFixup> fixups;
    encoder->encodeInstruction(inst, bytes, fixups, cpu);
    uint64_t size = bytes.size();
    bytes.append(8, 0);
    ArrayRef<uint8_t> view(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
    if (decoder && (decoder->getInstruction(decoded, size, view, 0, nulls()) != MCDisassembler::Success ||
                    decoded.getOpcode() != opcode))
      continue;
    const MCSchedModel &model = cpu.getSchedModel();
    unsigned timing = instructions->get(pseudo).getSchedClass();
    while (timing && model.getSchedClassDesc(timing)->isVariant())
      timing = cpu.resolveVariantSchedClass(timing, &inst, instructions, model.getProcessorID());
    outs() << "encoding\t" << name << '\t' << waveSize << '\t' << id << '\t' << instructions->getName(pseudo) << '\t'
           << StringRef(printer->getMnemonic(inst).first).split(' ').first.rtrim() << '\t'
           << instructions->get(pseudo).TSFlags << '\t'
           << (timing ? MCSchedModel::computeInstrLatency(cpu, *model.getSchedClassDesc(timing)) : 0) << '\t';
    printProperties(instructions->get(pseudo));
    outs() << '\t';
    printOperands(instructions->get(opcode), cpu);
    outs() << '\t';
    for (uint64_t i = 0; i < size; ++i) outs() << format("%02x", view[i]);
    outs() << '\n';
  }
}

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  std::string error;
  target = TargetRegistry::lookupTarget(triple, error);
  instructions = target->createMCInstrInfo();
  registers = target->createMCRegInfo(triple);
  wave32 = target->createMCSubtargetInfo(triple, "gfx1100", "+wavefrontsize32");
  wave64 = target->createMCSubtargetInfo(triple, "gfx1100", "+wavefrontsize64");

  for (const SubtargetFeatureKV &feature : wave32->getAllProcessorFeatures())
    outs() << "feature\t" << feature.Key << '\n';
  for (const SubtargetSubTypeKV &cpu : wave32->getAllProcessorDescriptions()) {
    outs() << "processor\t" << cpu.Key << '\t';
    for (const SubtargetFeatureKV &feature :
         target->createMCSubtargetInfo(triple, cpu.Key, "")->getEnabledProcessorFeatures())
      outs() << feature.Key << ' ';
    outs() << '\n';
  }
  for (unsigned opcode = 0; opcode < instructions->getNumOpcodes(); ++opcode) {
    if (!instructions->get(opcode).isPseudo()) pseudos.emplace(opcode, opcode);
    for (unsigned family = 0; family < 16; ++family) {
      int real = AMDGPU::getMCOpcode(opcode, family);
      if (real < 0 || real == 0xffff || instructions->get(real).isPseudo()) continue;
      // Longer names, such as S_MOV_B32_sideeffects, are for special uses of the same instruction.
      unsigned &known = pseudos.emplace(real, real).first->second;
      auto rank = [&](unsigned pseudo) {
        bool fits = instructions->get(pseudo).getNumOperands() == instructions->get(real).getNumOperands();
        return std::pair(!fits, instructions->getName(pseudo).size());
      };
      if (known == unsigned(real) || rank(opcode) < rank(known)) known = opcode;
    }
  }
  for (const SubtargetSubTypeKV &cpu : wave32->getAllProcessorDescriptions()) {
    StringRef name = cpu.Key;
    if (name.starts_with("gfx1")) printEncodings(name, "32");
    if (name.starts_with("gfx") && !name.starts_with("gfx125")) printEncodings(name, "64");
  }
}
