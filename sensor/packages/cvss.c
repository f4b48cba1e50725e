#include "packages/cvss.h"

#include <math.h>

/* The weight of the metric's letter, or -1. */
static double weight(struct bytes vector, const char *metric, const char *letters,
                     const double *weights)
{
	struct bytes value =
		bytes_after(vector, bytes_search(vector, bytes_of(metric)) + strlen(metric));
	size_t at = value.len ? bytes_find(bytes_of(letters), value.p[0]) : SIZE_MAX;

	return at < strlen(letters) ? weights[at] : -1;
}

/* The weights and formulas are those of the specification's section 7. */
bool cvss_rate(struct bytes vector, enum level *out)
{
	static const double loss[] = { 0.56, 0.22, 0 };
	double scope = weight(vector, "/S:", "UC", (const double[]){ 0, 1 });
	bool changed = scope > 0;
	const double ease[] = {
		weight(vector, "/AV:", "NALP", (const double[]){ 0.85, 0.62, 0.55, 0.2 }),
		weight(vector, "/AC:", "LH", (const double[]){ 0.77, 0.44 }),
		weight(vector, "/PR:", "NLH",
		       (const double[]){ 0.85, changed ? 0.68 : 0.62, changed ? 0.5 : 0.27 }),
		weight(vector, "/UI:", "NR", (const double[]){ 0.85, 0.62 }),
	};
	const double losses[] = { weight(vector, "/C:", "HLN", loss),
		                  weight(vector, "/I:", "HLN", loss),
		                  weight(vector, "/A:", "HLN", loss) };
	bool valid = bytes_starts(vector, BYTES("CVSS:3.")) && scope >= 0;
	double exploitability = 8.22, intact = 1;

	for (size_t i = 0; i < COUNT_OF(ease); i++) {
		valid &= ease[i] >= 0;
		exploitability *= ease[i];
	}
	for (size_t i = 0; i < COUNT_OF(losses); i++) {
		valid &= losses[i] >= 0;
		intact *= 1 - losses[i];
	}
	if (!valid)
		return false;
	double lost = 1 - intact;
	double impact = changed ? 7.52 * (lost - 0.029) - 3.25 * pow(lost - 0.02, 15) : 6.42 * lost;
	double score = (changed ? 1.08 : 1) * (impact + exploitability);

	/* A score is rounded up to a tenth, so anything above 8.9 is 9.0. */
	*out = impact <= 0   ? LEVEL_INFORMATIONAL
	       : score > 8.9 ? LEVEL_CRITICAL
	       : score > 6.9 ? LEVEL_HIGH
	       : score > 3.9 ? LEVEL_MEDIUM
	                     : LEVEL_LOW;
	return true;
}
