// Compares the shares of two profiles, and tells change from sampling noise.
#pragma once

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "userspace/analysis/ratios.h"
#include "userspace/analysis/top_table.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// All are shares of their profiles, from 0 to 1.
struct ShareChange {
  double before = 0;
  double after = 0;
  double noise = 0;  // the largest change that sampling alone explains

  double change() const { return after - before; }
  bool significant() const { return std::abs(change()) > noise; }
};

// Some of a profile's samples, and all of them.
struct Part {
  WeightSum part;
  WeightSum whole;
};

// Half the width of the 95% confidence interval of its share.
double ErrorOfShare(const Part& part);

// How many standard deviations make the noise, so that when nothing has changed, chance makes any
// of so many `comparisons` significant at most one time in twenty.
double NoiseDeviations(size_t comparisons);

ShareChange CompareShares(const Part& before, const Part& after, double deviations);

struct DiffRow {
  std::string name;
  std::string binary;  // for a function, the path of one binary that has it
  ShareChange self;
  ShareChange total;
};

// A row for each name that either profile has, since ids and builds differ between recordings.
// Significant changes of `self` come first, and then larger ones. Each profile's samples should be
// of one event.
std::vector<DiffRow> DiffProfiles(const Profile& before, const Profile& after, GroupBy by);

// Unnamed functions go by their offsets, which mean nothing in another build. So where the profiles
// have different builds of a binary, this makes all its unnamed functions one. Call it first.
void JoinUnnamedOfOtherBuilds(Profile& before, Profile& after);

// Sorts so by `self` or `total`.
void SortByChange(std::vector<DiffRow>& rows, ShareChange DiffRow::* share);

}  // namespace wideprof
