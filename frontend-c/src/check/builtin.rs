//! GNU's built-in functions, expanded into ordinary expressions, so that they are constant where gcc's are.

use super::Checker;
use super::tree::{ExprId, ExprKind};
use super::types::{Basic, Type};
use crate::Pos;
use crate::error::{Result, fail};
use crate::scalar::BinaryOperator::{self, *};
use crate::scalar::UnaryOperator;

/// The names after `__builtin_` for which `__has_builtin` holds.
pub(crate) const ADVERTISED: &str = "add_overflow add_overflow_p alloca assume_aligned bswap16 bswap32 bswap64 \
    choose_expr clrsb clrsbl clrsbll clz clzl clzll constant_p ctz ctzl ctzll dynamic_object_size expect \
    expect_with_probability fabs fabsf ffs ffsl ffsll fpclassify frame_address huge_val huge_valf inf inff isfinite isgreater \
    isgreaterequal isinf isinf_sign isless islessequal islessgreater isnan isnormal isunordered memcmp memcpy \
    memmove memset mul_overflow mul_overflow_p nan nanf object_size offsetof parity parityl parityll popcount \
    popcountl popcountll prefetch return_address sadd_overflow saddl_overflow saddll_overflow signbit smul_overflow smull_overflow \
    smulll_overflow ssub_overflow ssubl_overflow ssubll_overflow strcmp strlen sub_overflow sub_overflow_p trap \
    types_compatible_p uadd_overflow uaddl_overflow uaddll_overflow umul_overflow umull_overflow umulll_overflow \
    unreachable usub_overflow usubl_overflow usubll_overflow va_copy va_end va_start";

/// The same after `__atomic_`.
pub(crate) const ADVERTISED_ATOMICS: &str = "add_fetch compare_exchange_n exchange_n fetch_add fetch_and fetch_or \
    fetch_sub fetch_xor load load_n store store_n sub_fetch thread_fence";

/// Builds expressions at one place.
struct Expansion<'a, 'b> {
    checker: &'a mut Checker<'b>,
    pos: Pos,
}

impl Checker<'_> {
    /// Expands `__builtin_NAME`; `None` if it is not one of ours, or takes another number of arguments.
    pub(super) fn builtin(&mut self, name: &str, arguments: &[ExprId], pos: Pos) -> Result<Option<ExprId>> {
        let mut expansion = Expansion { checker: self, pos };
        let families = [
            Expansion::control,
            Expansion::variadic,
            Expansion::floating,
            Expansion::type_generic,
            Expansion::bits,
            Expansion::overflow,
        ];
        families
            .into_iter()
            .find_map(|family| family(&mut expansion, name, arguments).transpose())
            .transpose()
    }

    /// The address of the struct in a `va_list`.
    pub(super) fn va_list(&mut self, list: ExprId) -> Result<ExprId> {
        let ty = self.type_of(list);
        if self.unit.types.pointee(ty).is_none_or(|pointee| pointee.kind != self.va_list_element.kind) {
            fail!(self.pos_of(list), "expected a `va_list`, found {}", self.show(ty));
        }
        Ok(list)
    }
}

type Expanded = Result<Option<ExprId>>;

impl Expansion<'_, '_> {
    fn binary(&mut self, left: ExprId, operator: BinaryOperator, right: ExprId) -> Result<ExprId> {
        self.checker.binary(operator, left, right, self.pos)
    }

    /// The number takes the type of the left operand.
    fn with_number(&mut self, left: ExprId, operator: BinaryOperator, number: u128) -> Result<ExprId> {
        let ty = self.checker.type_of(left).integer().unwrap_or(Basic::Int);
        let right = self.checker.integer(number, ty, self.pos);
        self.binary(left, operator, right)
    }

    fn int(&mut self, value: u128) -> ExprId {
        self.checker.integer(value, Basic::Int, self.pos)
    }

    fn pass(&mut self, argument: ExprId, ty: impl Into<Type>) -> Result<ExprId> {
        self.checker.convert_as_if_assigned(argument, ty.into())
    }

    /// Passes it as a `void *`, whatever qualifies its target.
    fn pass_any_pointer(&mut self, argument: ExprId) -> Result<ExprId> {
        let ty = self.checker.unit.types.pointer_to(Type::VOID);
        let argument = self.checker.without_qualified_pointee(argument);
        self.pass(argument, ty)
    }

    fn add(&mut self, kind: ExprKind, ty: impl Into<Type>) -> ExprId {
        self.checker.add(kind, ty.into(), self.pos)
    }

    fn choose(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Result<ExprId> {
        self.checker.conditional(condition, then, otherwise, self.pos)
    }

    fn saving(
        &mut self,
        value: ExprId,
        rest: impl FnOnce(&mut Expansion, ExprId) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let pos = self.pos;
        self.checker.with_saved(value, |checker, saved| rest(&mut Expansion { checker, pos }, saved))
    }

    fn control(&mut self, name: &str, arguments: &[ExprId]) -> Expanded {
        Ok(Some(match (name, arguments) {
            ("expect" | "expect_with_probability", &[value, hint, ..]) => {
                let value = self.pass(value, Type::LONG)?;
                if self.checker.unit.evaluate(hint).is_some() {
                    value
                } else {
                    self.checker.comma(hint, value)
                }
            }
            ("constant_p", &[value]) => self.int(self.checker.unit.evaluate_number(value).is_some().into()),
            ("trap", []) => self.add(ExprKind::Trap("__builtin_trap was called"), Type::VOID),
            ("unreachable", []) => self.add(ExprKind::Trap("__builtin_unreachable was reached"), Type::VOID),
            ("prefetch", &[address, ..]) => {
                let address = self.pass_any_pointer(address)?;
                self.add(ExprKind::Prefetch(address), Type::VOID)
            }
            ("assume_aligned", &[address, ..]) => self.pass_any_pointer(address)?,
            ("object_size" | "dynamic_object_size", &[_, kind]) => {
                let wants_least =
                    self.checker.unit.evaluate_number(kind).is_some_and(|kind| kind.bits() & 2 != 0);
                self.checker.integer(if wants_least { 0 } else { u128::MAX }, Basic::UnsignedLong, self.pos)
            }
            ("alloca", &[size]) => {
                let (size, ty) =
                    (self.pass(size, Type::SIZE)?, self.checker.unit.types.pointer_to(Type::VOID));
                self.add(ExprKind::Alloca(size), ty)
            }
            (_, &[level]) if let Some(which) = ir::CallAddress::from_word(name) => {
                let kind = match self.checker.unit.evaluate_number(level) {
                    Some(level) if level.is_zero() => ExprKind::CallAddress(which),
                    _ => ExprKind::Unsupported("the frame or return addresses of callers"),
                };
                let (address, ty) =
                    (self.add(kind, Type::SIZE), self.checker.unit.types.pointer_to(Type::VOID));
                self.checker.convert(address, ty)
            }
            ("extract_return_addr" | "frob_return_addr", &[address]) => address,
            ("ia32_pause" | "ia32_lfence" | "ia32_sfence", []) => {
                self.add(ExprKind::Fence(ir::Ordering::AcqRel), Type::VOID)
            }
            ("ia32_mfence", []) => self.add(ExprKind::Fence(ir::Ordering::SeqCst), Type::VOID),
            ("setjmp" | "longjmp", _) => {
                self.add(ExprKind::Unsupported("`__builtin_setjmp` and `__builtin_longjmp`"), Type::INT)
            }
            _ => return Ok(None),
        }))
    }

    fn variadic(&mut self, name: &str, arguments: &[ExprId]) -> Expanded {
        let done = match (name, arguments) {
            ("va_start" | "c23_va_start", &[list, ..]) => {
                if !self.checker.context(self.pos)?.is_variadic {
                    fail!(self.pos, "`va_start` needs a function with `...`");
                }
                let list = self.checker.va_list(list)?;
                self.add(ExprKind::VaStart(list), Type::VOID)
            }
            ("va_end", &[list]) => self.checker.va_list(list)?,
            ("va_copy", &[to, from]) => {
                let [to, from] = [to, from].map(|list| {
                    self.checker.va_list(list).and_then(|list| self.checker.dereference(list, self.pos))
                });
                self.checker.assign(to?, from?, self.pos)?
            }
            _ => return Ok(None),
        };
        Ok(Some(self.checker.convert(done, Type::VOID)))
    }

    /// An argument of a type-generic function, and its type.
    fn real(&mut self, argument: ExprId) -> Result<(ExprId, Basic)> {
        let ty = self.checker.type_of(argument);
        let real =
            [Basic::Float, Basic::LongDouble].into_iter().find(|&real| ty.is(real)).unwrap_or(Basic::Double);
        Ok((self.pass(argument, real)?, real))
    }

    fn bits_of(&mut self, value: ExprId, real: Basic) -> ExprId {
        self.add(ExprKind::Reinterpret(value), Basic::integer(real.size(), false))
    }

    fn floating(&mut self, name: &str, arguments: &[ExprId]) -> Expanded {
        let (stem, suffixed) = match name {
            "inf" | "huge_val" | "isinf" | "isnormal" | "isgreaterequal" | "islessequal" => (name, None),
            _ if name.ends_with('f') => (&name[..name.len() - 1], Some(Basic::Float)),
            _ if name.ends_with('l') => (&name[..name.len() - 1], Some(Basic::LongDouble)),
            _ => (name, None),
        };
        let named = suffixed.unwrap_or(Basic::Double);
        Ok(Some(match (stem, arguments) {
            ("inf" | "huge_val", []) => self.checker.float(f64::INFINITY, named, self.pos),
            ("nan", [_]) => self.checker.float(f64::NAN, named, self.pos),
            ("fabs", &[value]) => {
                let value = self.pass(value, named)?;
                let magnitude = self.magnitude(value, named)?;
                self.add(ExprKind::Reinterpret(magnitude), named)
            }
            ("signbit", &[value]) => {
                let (value, real) = self.real(value)?;
                let bits = self.bits_of(value, real);
                self.with_number(bits, GreaterOrEqual, sign_bit(real))?
            }
            ("isnan" | "isinf" | "isfinite" | "finite" | "isnormal", &[value]) => {
                let (value, real) = self.real(value)?;
                let (magnitude, (least_normal, infinity)) =
                    (self.magnitude(value, real)?, exponent_bounds(real));
                match stem {
                    "isnan" => self.with_number(magnitude, GreaterThan, infinity)?,
                    "isinf" => self.with_number(magnitude, Equal, infinity)?,
                    "isnormal" => {
                        let above = self.with_number(magnitude, Subtract, least_normal)?;
                        self.with_number(above, LessThan, infinity - least_normal)?
                    }
                    _ => self.with_number(magnitude, LessThan, infinity)?,
                }
            }
            ("isinf_sign", &[value]) => {
                let (value, real) = self.real(value)?;
                self.saving(value, |it, value| {
                    let [up, down] =
                        [f64::INFINITY, f64::NEG_INFINITY].map(|end| it.checker.float(end, real, it.pos));
                    let (up, down) = (it.binary(value, Equal, up)?, it.binary(value, Equal, down)?);
                    it.binary(up, Subtract, down)
                })?
            }
            ("fpclassify", &[nan, infinite, normal, subnormal, zero, value]) => {
                let (value, real) = self.real(value)?;
                let (magnitude, (least_normal, infinity)) =
                    (self.magnitude(value, real)?, exponent_bounds(real));
                let classes =
                    [(1, subnormal), (least_normal, normal), (infinity, infinite), (infinity + 1, nan)];
                self.saving(magnitude, |it, magnitude| {
                    classes.into_iter().try_fold(zero, |below, (least, class)| {
                        let reaches = it.with_number(magnitude, GreaterOrEqual, least)?;
                        it.choose(reaches, class, below)
                    })
                })?
            }
            ("isgreater", &[left, right]) => self.binary(left, GreaterThan, right)?,
            ("isgreaterequal", &[left, right]) => self.binary(left, GreaterOrEqual, right)?,
            ("isless", &[left, right]) => self.binary(left, LessThan, right)?,
            ("islessequal", &[left, right]) => self.binary(left, LessOrEqual, right)?,
            ("islessgreater" | "isunordered", &[left, right]) => self.saving(left, |it, left| {
                it.saving(right, |it, right| {
                    let (one, other) = match stem {
                        "isunordered" => {
                            (it.binary(left, NotEqual, left)?, it.binary(right, NotEqual, right)?)
                        }
                        _ => (it.binary(left, LessThan, right)?, it.binary(left, GreaterThan, right)?),
                    };
                    it.binary(one, BitwiseOr, other)
                })
            })?,
            _ => return Ok(None),
        }))
    }

    /// `tgmath` takes a function for `float`, `double`, `long double` and further types, and then the operands.
    fn type_generic(&mut self, name: &str, arguments: &[ExprId]) -> Expanded {
        let ("tgmath", &[single, double, extended, ..]) = (name, arguments) else { return Ok(None) };
        let checker = &*self.checker;
        let types = &checker.unit.types;
        let Some(signature) = types.pointee(checker.type_of(single)).and_then(|ty| types.signature(ty))
        else {
            return Ok(None);
        };
        let operands = &arguments[arguments.len().saturating_sub(signature.parameters.len())..];
        let mut deciding = operands
            .iter()
            .zip(&signature.parameters)
            .filter(|(_, parameter)| parameter.is(Basic::Float))
            .map(|(&operand, _)| checker.type_of(operand));
        let function = if deciding.clone().any(|ty| ty.is(Basic::LongDouble)) {
            extended
        } else if deciding.all(|ty| ty.is(Basic::Float)) {
            single
        } else {
            double
        };
        self.checker.apply_function(function, operands.to_vec(), self.pos).map(Some)
    }

    /// The bits of a float without its sign.
    fn magnitude(&mut self, value: ExprId, real: Basic) -> Result<ExprId> {
        let bits = self.bits_of(value, real);
        self.with_number(bits, BitwiseAnd, sign_bit(real) - 1)
    }

    fn bits(&mut self, name: &str, arguments: &[ExprId]) -> Expanded {
        let &[argument] = arguments else { return Ok(None) };
        if let Some(bits @ ("16" | "32" | "64")) = name.strip_prefix("bswap") {
            let ty = Basic::integer(bits.parse().map_or(8, |bits: u32| bits / 8), false);
            let value = self.pass(argument, ty)?;
            // The optimiser knows the swap only of whole words.
            let word = Basic::integer(ty.size().max(4), false);
            let value = self.checker.convert(value, word.into());
            let swapped = self.swap_bytes(value, word.size())?;
            let swapped = self.with_number(swapped, ShiftRight, u128::from(8 * (word.size() - ty.size())))?;
            return Ok(Some(self.checker.convert(swapped, ty.into())));
        }
        let stem = name.trim_end_matches('l');
        if !matches!(stem, "popcount" | "parity" | "ctz" | "clz" | "ffs" | "clrsb") {
            return Ok(None);
        }
        let ty = if stem == name { Basic::UnsignedInt } else { Basic::UnsignedLong };
        let (value, width) = (self.pass(argument, ty)?, u128::from(8 * ty.size()));
        let result = self.saving(value, |it, value| match stem {
            "popcount" => it.count_ones(value, width),
            "parity" => it.count_ones(value, width).and_then(|ones| it.with_number(ones, BitwiseAnd, 1)),
            "clz" => it.leading_zeros(value, width),
            "clrsb" => {
                let doubled = it.with_number(value, ShiftLeft, 1)?;
                let changes = it.binary(value, BitwiseXor, doubled)?;
                it.with_number(changes, BitwiseOr, 1).and_then(|changes| it.leading_zeros(changes, width))
            }
            _ => {
                let below = it.with_number(value, Subtract, 1)?;
                if stem == "ffs" {
                    let ones =
                        it.binary(value, BitwiseXor, below).and_then(|mask| it.count_ones(mask, width))?;
                    return it.choose(value, ones, value);
                }
                let zeros = it.checker.unary(Some(UnaryOperator::Complement), value, it.pos)?;
                it.binary(zeros, BitwiseAnd, below).and_then(|mask| it.count_ones(mask, width))
            }
        })?;
        Ok(Some(self.checker.convert(result, Type::INT)))
    }

    /// Joins `value` shifted down with itself, both under a mask of alternating runs of `run` bits.
    fn merge_runs(&mut self, value: ExprId, run: u128, swaps: bool) -> Result<ExprId> {
        let mask = u128::MAX / ((1 << run) + 1);
        self.saving(value, |it, value| {
            let high = it
                .with_number(value, ShiftRight, run)
                .and_then(|high| it.with_number(high, BitwiseAnd, mask))?;
            let low = it.with_number(value, BitwiseAnd, mask)?;
            let low = if swaps { it.with_number(low, ShiftLeft, run)? } else { low };
            it.binary(high, Add, low)
        })
    }

    fn swap_bytes(&mut self, value: ExprId, size: u32) -> Result<ExprId> {
        (0..size.ilog2()).try_fold(value, |value, level| self.merge_runs(value, 8 << level, true))
    }

    fn count_ones(&mut self, value: ExprId, width: u128) -> Result<ExprId> {
        let per_byte =
            [1, 2, 4].into_iter().try_fold(value, |value, run| self.merge_runs(value, run, false))?;
        let sums = self.with_number(per_byte, Multiply, u128::MAX / 255)?;
        self.with_number(sums, ShiftRight, width - 8)
    }

    fn leading_zeros(&mut self, value: ExprId, width: u128) -> Result<ExprId> {
        let smeared = (0..width.ilog2()).try_fold(value, |value, level| {
            self.saving(value, |it, value| {
                it.with_number(value, ShiftRight, 1 << level)
                    .and_then(|lower| it.binary(value, BitwiseOr, lower))
            })
        })?;
        let zeros = self.checker.unary(Some(UnaryOperator::Complement), smeared, self.pos)?;
        self.count_ones(zeros, width)
    }

    /// Computes in 128 bits, which tell any result of 64-bit operands from its wrapped form.
    fn overflow(&mut self, name: &str, arguments: &[ExprId]) -> Expanded {
        let (Some((stem, variant)), &[mut left, mut right, result]) =
            (name.split_once("_overflow"), arguments)
        else {
            return Ok(None);
        };
        let operators = [("add", Add), ("sub", Subtract), ("mul", Multiply)];
        let Some((word, operator)) = operators.into_iter().find(|(word, _)| stem.contains(word)) else {
            return Ok(None);
        };
        let only_tests = variant == "_p";
        let target = if only_tests { result } else { self.checker.dereference(result, self.pos)? };
        let ty = self.checker.type_of(target).unqualified();
        if stem != word {
            (left, right) = (self.pass(left, ty)?, self.pass(right, ty)?);
        }
        for operand in [left, right, target] {
            match self.checker.type_of(operand).integer().map(Basic::size) {
                Some(..=8) => {}
                Some(_) => {
                    return Ok(Some(
                        self.add(ExprKind::Unsupported("overflow tests on `__int128`"), Basic::Bool),
                    ));
                }
                None => fail!(self.checker.pos_of(operand), "an overflow test needs integers"),
            }
        }
        let (left, right) = (self.pass(left, Basic::Int128)?, self.pass(right, Basic::Int128)?);
        let exact = self.binary(left, operator, right)?;
        let differs = self.saving(exact, |it, exact| {
            let wrapped =
                if only_tests { it.pass(exact, ty)? } else { it.checker.assign(target, exact, it.pos)? };
            it.binary(wrapped, NotEqual, exact)
        })?;
        self.pass(differs, Basic::Bool).map(Some)
    }
}

fn sign_bit(real: Basic) -> u128 {
    real.scalar().map_or(0, |real| 1 << (real.width() - 1))
}

/// The bits of the least normal number and of infinity.
fn exponent_bounds(real: Basic) -> (u128, u128) {
    match real {
        Basic::Float => (1 << 23, 0xff << 23),
        Basic::Double => (1 << 52, 0x7ff << 52),
        // Its leading digit is stored.
        _ => (1 << 64, 0xffff << 63),
    }
}
