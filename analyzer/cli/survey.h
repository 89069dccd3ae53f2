/* cli/survey.h: a file or directory of profiles, read into one analysis with a row for each file: what analyze reports
 * on, and each side of a diff. Functions that return int give an exit status, and have told the user why. */
#pragma once
#include "analysis/sources.h"
#include "cli/input.h"
#include "cli/survey_timeline.h"

/* A group for FwUsage.options: rules, biz-keywords. */
extern const FwOption fw_catalogue_options[];

int fw_catalogue_from_args(const FwArgs *args, FwCatalogue **out);
/* Leaves *arch alone if the option is absent. */
int fw_arch_from_args(const FwArgs *args, const char *name, FwArch *arch);
/* To a file, whose directory is made, or for "-" to standard output. */
int fw_write_output(const FwArgs *args, const char *path, const FwBuffer *content);
int fw_write_json(const FwArgs *args, const char *path, const json_t *json);

/* The first three are required. */
typedef struct {
    const FwInput *input;
    const FwCatalogue *catalogue;
    const char *path;
    FwAnalysisOptions analysis;
    size_t sample_size;      /* 0 reads every file */
    const char *outputs[2];  /* files that the command writes, and so must not read */
    const char *report_path; /* for a report, which needs links and a timeline */
    const char *link_prefix; /* stands for @path in links; NULL makes them relative to the report */
} FwSurveyOptions;

/* Zeroed means empty. */
typedef struct {
    FwProfile *profile;
    FwAnalysis *analysis;
    FwSources sources;
    FwSurveyPoints points;
} FwSurvey;

/* Clear @survey either way. */
int fw_survey_read(FwSurvey *survey, const FwSurveyOptions *options);
/* One of the survey's files again, as a STABLE profile, or NULL. */
FwProfile *fw_survey_read_again(const FwSurvey *survey, const FwInput *input, const FwSource *source);
void fw_survey_clear(FwSurvey *survey);
