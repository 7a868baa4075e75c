// The simplifier's parts. Operands are already known to have the right types.
#pragma once

#include "expression/polynomial.hpp"

namespace tileroll {

/// Tries to prove p >= 0, given that `positive` >= 1.
bool proveNonNegative(const Polynomial& p, const Polynomial& positive = 1);
/// A bound that is free of loop indices; no expression if there is none, or if `index` has no loop index.
Expr boundOverLoops(const Expr& index, bool upper);

/// p = quotient * factor + remainder, if it can be proved that 0 <= remainder < factor.
std::optional<Division> separate(const Polynomial& p, const Polynomial& factor, const Polynomial& positive = 1);
/// For each term c * i of `p` whose atom runs below a symbolic extent E: c * E, the likely stride of the next index.
std::vector<Polynomial> extentsIn(const Polynomial& p);

Expr indexQuotient(const Expr& a, const Expr& divisor);
Expr indexRemainder(const Expr& a, const Expr& divisor);
Expr isNegative(const Polynomial& p);
Expr isZero(const Polynomial& p);
Expr applyToIndices(Op op, const std::vector<Expr>& operands);
/// `op` on indices as I64s: it wraps, and the algebra of polynomials does not look into it.
Expr onMachineIntegers(Op op, std::vector<Expr> operands);

/// And or Or of Bool operands.
Expr junction(Op op, Type type, const std::vector<Expr>& operands);
Expr negation(const Expr& condition);
/// Pack, Extract or Permute.
Expr rearrangeLanes(Op op, std::vector<Expr> operands);

/// The scalar in a Broadcast; otherwise the expression itself.
inline const Expr& unbroadcast(const Expr& e) {
    return e.op() == Op::Broadcast ? e.operand(0) : e;
}

} // namespace tileroll
